//go:build linux

package faults

import (
	"fmt"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestKilledExecutor(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("dir/precious"), "kept")
	listen := harness.FreeAddress()
	e := w.StartExecutor("--listen", listen)
	task := w.Delegate(e.URL, harness.StubbornTask)
	pid := task.TaskPID()
	e.Kill()
	harness.Eventually(t, harness.Dead(pid))
	if len(w.Mounts()) != 1 {
		t.Fatalf("want a stale mount, have %q", w.Mounts())
	}

	e = w.StartExecutor("--listen", listen)
	if len(w.Mounts()) != 0 {
		t.Errorf("not cleared: %q", w.Mounts())
	}
	task.Fails("the executor was killed")
	harness.Must(t, harness.Absent(w.Ends(protocol.StateError, protocol.TaskFailed).ExecutorWorkDir.Path)())
	w.Delegate(e.URL, "grep kept dir/precious").Succeeds()
}

func TestKilledRunAndMount(t *testing.T) {
	w := harness.NewWorld(t)
	run := w.Start("run", w.Src, "--", "sh", "-c", harness.StubbornTask)
	pid := run.TaskPID()
	run.Kill()
	harness.Eventually(t, harness.Dead(pid))
	w.Start("run", w.Src, "--", "true").Succeeds()
	if len(w.Mounts()) != 0 {
		t.Errorf("not cleared: %q", w.Mounts())
	}

	s := w.ShareAndMount(harness.Sharing{})
	s.Mount.Kill()
	s.StartMount(harness.Sharing{})
	s.Converges()
}

func TestCleanUpNeverDeletesThroughAMount(t *testing.T) {
	harness.NeedRoot(t)
	w := harness.NewBareWorld(t)
	w.StartDaemon()
	harness.Put(t, w.Path("other/precious"), "kept")
	e := w.StartExecutor("--no-sandbox")
	w.Delegate(e.URL, "mkdir -p ../a/b; mount --bind "+w.Path("other")+" ../a/b").Succeeds()
	harness.Must(t, harness.Holds(w.Path("other/precious"), "kept")())
	harness.Must(t, unix.Unmount(filepath.Join(w.Status("last").ExecutorWorkDir.Path, "a/b"), 0))
	e.Says("could not be removed")
	e.Stderr.Reset()
}

func TestLeasesLeakNoDescriptors(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("large"), string(make([]byte, 3<<20)))
	e := w.StartExecutor()
	atRest := harness.Descriptors(t, w.Daemon) + harness.Descriptors(t, e.Process)
	const script = "cksum large; exec 3> open; rm open; flock large mkdir -p a/b; rm -r a"
	for _, flag := range testenv.Size([]string{"--strict"}, []string{"--strict", "--json", "--read-only"}) {
		w.Delegate(e.URL, script, flag).Wait()
		w.Start("run", w.Src, "--", "sh", "-c", script).Succeeds()
	}
	w.Delegate(e.URL, "sleep 100", "--detach").Succeeds()
	w.Start("cancel", "last").Succeeds()
	harness.Eventually(t, func() error {
		if now := harness.Descriptors(t, w.Daemon) + harness.Descriptors(t, e.Process); now > atRest {
			return fmt.Errorf("%d descriptors, against %d at rest", now, atRest)
		}
		return nil
	})
}
