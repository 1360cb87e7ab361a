package daemon_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/awcp-mount/awcp-mount/daemon/delegator"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// endAndForget runs a lease, and returns it as JSON once d has let go of its record.
func endAndForget(t *testing.T, d *delegator.Delegator) (id, text string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	source := t.TempDir()
	check(t, os.WriteFile(filepath.Join(source, "large"), nil, 0o644))
	id, err := d.Delegate(ctx, request(serveExecutor(t, executor.Config{Run: copyLarge, Token: token}), source, "copy"))
	check(t, err)
	lease, err := d.Wait(ctx, id, nil)
	check(t, err)
	text = asJSON(t, lease)
	for result := weak.Make(lease.Result); result.Value() != nil; runtime.GC() {
		if ctx.Err() != nil {
			t.Fatal("the lease's result is still in memory")
		}
	}
	return id, text
}

func asJSON(t *testing.T, lease protocol.Delegation) string {
	t.Helper()
	text, err := json.Marshal(lease)
	check(t, err)
	return string(text)
}

func TestAnEndedLeaseLeavesMemoryAndComesBack(t *testing.T) {
	d := openDelegator(t)
	id, want := endAndForget(t, d)
	if list, err := d.List(); err != nil || len(list) != 1 || asJSON(t, list[0]) != want || !d.Idle() {
		t.Errorf("the list is %+v (%v), and idle is %t; want %s", list, err, d.Idle(), want)
	}
	output := false
	lease, err := d.Wait(t.Context(), id, func(event protocol.Event) { output = output || event.Type == protocol.EventOutput })
	if got := asJSON(t, lease); err != nil || got != want || !output {
		t.Errorf("got %s (%v, output: %t), want %s", got, err, output, want)
	}
}

// Clients ask the next daemon after a 503. They would believe a 404 or a short list.
func TestAClosedDelegatorDoesNotDenyItsLeases(t *testing.T) {
	d := openDelegator(t)
	id, _ := endAndForget(t, d)
	check(t, d.Close())
	if _, err := d.Get(id); !errors.Is(err, delegator.ErrClosed) {
		t.Errorf("Get gives %v", err)
	}
	if _, err := d.List(); !errors.Is(err, delegator.ErrClosed) {
		t.Errorf("List gives %v", err)
	}
	for _, route := range []string{"/delegations", "/delegation/" + id} {
		r, response := httptest.NewRequest(http.MethodGet, "http://localhost"+route, nil), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer "+token)
		if d.Handler(token).ServeHTTP(response, r); response.Code != http.StatusServiceUnavailable {
			t.Errorf("GET %s gives %d: %s", route, response.Code, response.Body)
		}
	}
}
