//go:build linux

package sandbox

import (
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestRunPassesOnExitStatusAndInput(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("plain"), "no program")
	for script, want := range map[string]int{"true": 0, "exit 42": 42, "kill -USR1 $$": 128 + int(syscall.SIGUSR1)} {
		if got := w.Start("run", w.Src, "--", "sh", "-c", script).Wait(); got != want {
			t.Errorf("%q: status %d, want %d", script, got, want)
		}
	}
	for program, want := range map[string]int{"no-such-program": 127, "./plain": 126} {
		if p := w.Start("run", w.Src, "--", program); p.Wait() != want || !strings.Contains(p.Stderr.String(), program) {
			t.Errorf("want status %d: %v", want, p)
		}
	}
	cmd := w.Command(w.Binary, "run", w.Src+"/", "--ttl", "1M", "--", "tee", "--", "--ttl")
	cmd.Stdin = strings.NewReader("piped")
	w.Launch(cmd).Succeeds()
	harness.Must(t, harness.Holds(w.At("--ttl"), "piped")())
}

func TestRunIsInteractive(t *testing.T) {
	w := harness.NewWorld(t)
	p, keyboard := w.OnTerminal("run", w.Src, "--", "sh", "-c", `
		trap 'echo once >> interrupts; echo caught' INT
		test -t 0 && echo terminal
		until read line; do :; done
		echo "$line" > typed
		exit 7`)
	p.Says("terminal")
	_, _ = io.WriteString(keyboard, "\x03")
	p.Says("caught")
	_, _ = io.WriteString(keyboard, "hello\n")
	if status := p.Wait(); status != 7 {
		t.Errorf("status %d: %v", status, p)
	}
	harness.Must(t, harness.Holds(w.At("typed"), "hello\n")())
	harness.Must(t, harness.Holds(w.At("interrupts"), "once\n")())
}

func TestRunPassesOnSignals(t *testing.T) {
	w := harness.NewWorld(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		p := w.Start("run", w.Src, "--", "sh", "-c", "echo "+signal.String()+" > file; echo ready; exec sleep 100")
		p.Says("ready")
		if p.Signal(signal); p.Wait() != 128+int(signal) {
			t.Errorf("after %v, status %d: %v", signal, p.Wait(), p)
		}
		harness.Must(t, harness.Holds(w.At("file"), signal.String()+"\n")())
	}
}

func TestRunEndsWithItsLease(t *testing.T) {
	w := harness.NewWorld(t)
	p := w.Start("run", "--ttl", "3s", w.Src, "--", "sh", "-c", harness.StubbornTask)
	pid := p.TaskPID()
	p.Fails("the lease expired")
	w.Ends(protocol.StateExpired, protocol.Expired)
	harness.Must(t, harness.Absent("/proc/"+pid)())
	harness.Must(t, harness.Holds(w.At("file"), "written\n")())
}

func TestRunReadOnly(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("file"), "mine")
	w.Start("run", w.Src, "--read-only", "--", "sh", "-c", "cat file && echo theirs > file").Fails("Read-only file system")
	harness.Must(t, harness.Holds(w.At("file"), "mine")())
}

func TestAgentTextCannotDriveTheTerminal(t *testing.T) {
	w := harness.NewWorld(t)
	task, _ := w.OnTerminal("delegate", w.Src, "--peer", w.StartExecutor().URL, "--prompt", "printf '\\033]0;title\\007 end' # \x1b[2J")
	task.Says("title. end")
	task.Succeeds()
	status, _ := w.OnTerminal("status", "last")
	status.Says("title. end")
	list, _ := w.OnTerminal("list")
	list.Says("printf")
	for _, p := range []*harness.Process{task, status, list} {
		if strings.ContainsAny(p.Succeeds(), "\x1b\a") {
			t.Errorf("control characters in %q", &p.Stdout)
		}
	}
}
