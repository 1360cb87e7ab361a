//go:build linux

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// dead returns a check that a process has ended, though nobody may have waited for it.
func dead(pid string) func() error {
	return func() error {
		if _, err := os.Readlink("/proc/" + pid + "/exe"); err == nil {
			return fmt.Errorf("process %s is alive", pid)
		}
		return nil
	}
}

func TestKilledExecutor(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("dir/precious"), "kept")
	listen := freeAddress()
	e := w.startExecutor("--listen", listen)
	task := w.delegate(e.url, stubbornTask)
	pid := task.says(`pid (\d+)`)
	e.kill()
	eventually(t, dead(pid))
	if len(w.mounts()) != 1 {
		t.Fatalf("want a stale mount, have %q", w.mounts())
	}

	e = w.startExecutor("--listen", listen)
	if len(w.mounts()) != 0 {
		t.Errorf("not cleared: %q", w.mounts())
	}
	task.fails("the executor was killed")
	must(t, absent(w.ends(protocol.StateError, protocol.TaskFailed).ExecutorWorkDir.Path)())
	w.delegate(e.url, "grep kept dir/precious").succeeds()
}

func TestKilledRunAndMount(t *testing.T) {
	w := newWorld(t)
	run := w.start("run", w.src, "--", "sh", "-c", stubbornTask)
	pid := run.says(`pid (\d+)`)
	run.kill()
	eventually(t, dead(pid))
	w.start("run", w.src, "--", "true").succeeds()
	if len(w.mounts()) != 0 {
		t.Errorf("not cleared: %q", w.mounts())
	}

	s := w.shareAndMount(sharing{})
	s.mount.kill()
	s.startMount(sharing{})
	s.converges()
}

func TestCleanUpNeverDeletesThroughAMount(t *testing.T) {
	needRoot(t)
	w := newBareWorld(t)
	w.startDaemon()
	put(t, w.path("other/precious"), "kept")
	e := w.startExecutor("--no-sandbox")
	w.delegate(e.url, "mkdir -p ../a/b; mount --bind "+w.path("other")+" ../a/b").succeeds()
	must(t, holds(w.path("other/precious"), "kept")())
	must(t, unix.Unmount(filepath.Join(w.status("last").ExecutorWorkDir.Path, "a/b"), 0))
	e.says("could not be removed")
	e.stderr.reset()
}

func descriptors(t *testing.T, p *process) int {
	t.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.cmd.Process.Pid))
	must(t, err)
	return len(entries)
}

func TestLeasesLeakNoDescriptors(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("large"), string(make([]byte, 3<<20)))
	e := w.startExecutor()
	atRest := descriptors(t, w.daemon) + descriptors(t, e.process)
	const script = "cksum large; exec 3> open; rm open; flock large mkdir -p a/b; rm -r a"
	for _, flag := range []string{"--strict", "--json", "--read-only"} {
		w.delegate(e.url, script, flag).wait()
		w.start("run", w.src, "--", "sh", "-c", script).succeeds()
	}
	w.delegate(e.url, "sleep 100", "--detach").succeeds()
	w.start("cancel", "last").succeeds()
	eventually(t, func() error {
		if now := descriptors(t, w.daemon) + descriptors(t, e.process); now > atRest {
			return fmt.Errorf("%d descriptors, against %d at rest", now, atRest)
		}
		return nil
	})
}
