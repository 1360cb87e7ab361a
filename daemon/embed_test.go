package daemon_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/awcp-mount/awcp-mount/daemon/delegator"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const token = "shared secret"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serveExecutor returns the URL of an executor in this process.
func serveExecutor(t *testing.T, config executor.Config) string {
	t.Helper()
	config.WorkDir = t.TempDir()
	e, err := executor.New(config)
	check(t, err)
	server := httptest.NewServer(e)
	t.Cleanup(func() {
		check(t, e.Close())
		server.Close()
	})
	return server.URL + "/awcp"
}

func openDelegator(t *testing.T) *delegator.Delegator {
	t.Helper()
	d, err := delegator.Open(delegator.Config{Home: t.TempDir()})
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

func request(url, source, prompt string) protocol.Request {
	return protocol.Request{
		ExecutorURL: url, Token: token, Task: protocol.Task{Prompt: prompt},
		Environment: protocol.Environment{Resources: []protocol.Resource{{Name: "workspace", Source: source}}},
	}
}

// copyLarge copies a file, and then lingers if its prompt says so.
func copyLarge(ctx context.Context, task *executor.Task) (protocol.Result, error) {
	content, err := os.ReadFile(filepath.Join(task.Dir, "large"))
	if err == nil {
		err = os.WriteFile(filepath.Join(task.Dir, task.Prompt), content, 0o644)
	}
	if _, _ = task.Stdout.Write([]byte("copied")); task.Prompt == "linger" {
		<-ctx.Done()
	}
	return protocol.Result{Summary: "copied"}, err
}

// TestMain does the other half of this test.
func TestEmbeddedRolesLeaveNoGoroutine(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	source, content := t.TempDir(), strings.Repeat("large", 1<<20)
	check(t, os.WriteFile(filepath.Join(source, "large"), []byte(content), 0o644))
	url, d := serveExecutor(t, executor.Config{Run: copyLarge, Token: token}), openDelegator(t)
	for prompt, want := range map[string]protocol.State{"finish": protocol.StateCompleted, "linger": protocol.StateCancelled} {
		id, err := d.Delegate(ctx, request(url, source, prompt))
		check(t, err)
		lease, err := d.Wait(ctx, id, func(event protocol.Event) {
			if event.Type == protocol.EventOutput && prompt == "linger" {
				_, _ = d.Cancel(ctx, id)
			}
		})
		if lease.Work == protocol.WorkStaged { // without FUSE it went as an archive
			_, err = d.Apply(id, "last", protocol.ApplyRequest{})
		}
		copied, _ := os.ReadFile(filepath.Join(source, prompt))
		if err != nil || lease.State != want || string(copied) != content {
			t.Errorf("%s: %v, %s (%v), %d bytes", prompt, err, lease.State, lease.Error, len(copied))
		}
	}
}

func TestAnEmbeddedTaskAsksItsOwner(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	url := serveExecutor(t, executor.Config{Token: token, Run: func(ctx context.Context, task *executor.Task) (protocol.Result, error) {
		reply, err := task.Call(ctx, protocol.Call{Question: task.Prompt})
		return protocol.Result{Summary: reply.Answer}, err
	}})
	d := openDelegator(t)
	id, err := d.Delegate(ctx, request(url, t.TempDir(), "Which colour?"))
	check(t, err)
	lease, err := d.Wait(ctx, id, func(event protocol.Event) {
		if event.Type == protocol.EventApproval {
			_, err := d.Decide(event.Approval.ID, protocol.Decision{Approve: true, Answer: true, Reason: "blue"})
			check(t, err)
		}
	})
	if err != nil || lease.Result == nil || lease.Result.Summary != "blue" {
		t.Errorf("got %+v and %v (%v)", lease.Result, lease.Error, err)
	}
}

func TestEveryRouteIsGuarded(t *testing.T) {
	guarded, open := serveExecutor(t, executor.Config{Run: copyLarge, Token: token}), serveExecutor(t, executor.Config{Run: copyLarge, NoAuth: true})
	daemon := httptest.NewServer(openDelegator(t).Handler(token))
	defer daemon.Close()
	expect := func(want int, url string, header ...string) {
		t.Helper()
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
			r, err := http.NewRequest(method, url, nil)
			check(t, err)
			for pair := range slices.Chunk(header, 2) {
				r.Header.Set(pair[0], pair[1])
			}
			if host := r.Header.Get("Host"); host != "" {
				r.Host = host
			}
			response, err := daemon.Client().Do(r)
			check(t, err)
			if _ = response.Body.Close(); response.StatusCode != want {
				t.Errorf("%s %s %q: status %d, want %d", method, url, header, response.StatusCode, want)
			}
		}
	}
	for _, url := range []string{
		guarded, guarded + "/status", guarded + "/tasks/x/events", guarded + "/tasks/x/link", guarded + "/tasks/x/result", guarded + "/cancel/x",
		daemon.URL + "/health", daemon.URL + "/delegate", daemon.URL + "/share", daemon.URL + "/delegation/last",
	} {
		expect(http.StatusUnauthorized, url)
		expect(http.StatusUnauthorized, url, "Authorization", "Bearer shared")
		expect(http.StatusForbidden, url, "Authorization", "Bearer "+token, "Origin", "http://elsewhere.example")
	}
	expect(http.StatusForbidden, open, "Sec-Fetch-Site", "cross-site")
	expect(http.StatusForbidden, open, "Host", "rebound.example")
}
