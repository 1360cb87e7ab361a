//go:build linux

package integration

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

type diagnosis struct{ Check, Verdict, Detail, Remedy string }

// finds checks doctor's exit status, and that each wanted finding matches one, by parts of its texts.
func (w *world) finds(doctor *exec.Cmd, status int, wanted ...diagnosis) {
	w.t.Helper()
	p := w.launch(doctor)
	var found []diagnosis
	if p.wait() != status || json.Unmarshal([]byte(p.stdout.String()), &found) != nil {
		w.t.Fatalf("exit status %d: %v", p.wait(), p)
	}
	for _, want := range wanted {
		if !slices.ContainsFunc(found, func(f diagnosis) bool {
			return f.Check == want.Check && f.Verdict == want.Verdict && strings.Contains(f.Detail, want.Detail) && strings.Contains(f.Remedy, want.Remedy)
		}) {
			w.t.Errorf("lacks %+v: %v", want, p)
		}
	}
}

func TestDoctorOnPeers(t *testing.T) {
	w := newWorld(t)
	doctor := func() *exec.Cmd { return w.command(w.binary, "doctor", "--json") }
	e := w.startExecutor()
	late := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		reply.Header().Set("Date", time.Now().Add(-90*time.Minute).UTC().Format(http.TimeFormat))
	}))
	defer late.Close()
	w.start("peer", "add", "near", e.url).succeeds()
	w.start("peer", "add", "late", late.URL).succeeds()
	w.finds(doctor(), 0, diagnosis{"mount", "ok", "", ""}, diagnosis{"daemon", "ok", "", ""}, diagnosis{"peer", "ok", "near", ""},
		diagnosis{"clock", "ok", "near", ""}, diagnosis{"clock", "warning", "late is 1h30m", "set-ntp"})
	if left, _ := filepath.Glob(filepath.Join(w.home, "doctor*")); len(left) > 0 || w.start("list", "--json").succeeds() != "[]\n" {
		t.Errorf("doctor left a lease, or %q", left)
	}

	e.stop()
	w.finds(doctor(), 1, diagnosis{"peer", "failed", "near: cannot reach", "peer remove near"})
}

func TestDoctorOnAMachineThatCannotMount(t *testing.T) {
	needRoot(t)
	needPrograms(t, "unshare", "setpriv")
	w := newWorld(t)
	w.finds(w.command("setpriv", "--bounding-set", "-sys_admin", w.binary, "doctor", "--json"), 1,
		diagnosis{"fuse", "ok", "", ""}, diagnosis{"mount", "failed", "not permitted", "--cap-add SYS_ADMIN"})
	w.finds(w.command("unshare", "--mount", "sh", "-ec", `mount -t tmpfs none /dev; exec "$0" doctor --json`, w.binary), 1,
		diagnosis{"fuse", "failed", "/dev/fuse", "modprobe fuse"})
}
