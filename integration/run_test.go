//go:build linux

package integration

import (
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestRunPassesOnExitStatusAndInput(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("plain"), "no program")
	for script, want := range map[string]int{"true": 0, "exit 42": 42, "kill -USR1 $$": 128 + int(syscall.SIGUSR1)} {
		if got := w.start("run", w.src, "--", "sh", "-c", script).wait(); got != want {
			t.Errorf("%q: status %d, want %d", script, got, want)
		}
	}
	for program, want := range map[string]int{"no-such-program": 127, "./plain": 126} {
		if p := w.start("run", w.src, "--", program); p.wait() != want || !strings.Contains(p.stderr.String(), program) {
			t.Errorf("want status %d: %v", want, p)
		}
	}
	cmd := w.command(w.binary, "run", w.src+"/", "--ttl", "1M", "--", "tee", "--", "--ttl")
	cmd.Stdin = strings.NewReader("piped")
	w.launch(cmd).succeeds()
	must(t, holds(w.at("--ttl"), "piped")())
}

// onTerminal starts the product on a terminal, and returns its keyboard.
func (w *world) onTerminal(args ...string) (*process, io.Writer) {
	w.t.Helper()
	keyboard, terminal, err := pty.Open()
	must(w.t, err)
	defer terminal.Close()
	w.atEnd(func() { _ = keyboard.Close() })
	cmd := w.command(w.binary, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = terminal, terminal, terminal, true
	p := w.launch(cmd)
	go func() { _, _ = io.Copy(&p.stdout, keyboard) }()
	return p, keyboard
}

func TestRunIsInteractive(t *testing.T) {
	w := newWorld(t)
	p, keyboard := w.onTerminal("run", w.src, "--", "sh", "-c", `
		trap 'echo once >> interrupts; echo caught' INT
		test -t 0 && echo terminal
		until read line; do :; done
		echo "$line" > typed
		exit 7`)
	p.says("terminal")
	_, _ = io.WriteString(keyboard, "\x03")
	p.says("caught")
	_, _ = io.WriteString(keyboard, "hello\n")
	if status := p.wait(); status != 7 {
		t.Errorf("status %d: %v", status, p)
	}
	must(t, holds(w.at("typed"), "hello\n")())
	must(t, holds(w.at("interrupts"), "once\n")())
}

func TestRunPassesOnSignals(t *testing.T) {
	w := newWorld(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		p := w.start("run", w.src, "--", "sh", "-c", "echo "+signal.String()+" > file; echo ready; exec sleep 100")
		p.says("ready")
		if p.signal(signal); p.wait() != 128+int(signal) {
			t.Errorf("after %v, status %d: %v", signal, p.wait(), p)
		}
		must(t, holds(w.at("file"), signal.String()+"\n")())
	}
}

func TestRunEndsWithItsLease(t *testing.T) {
	w := newWorld(t)
	p := w.start("run", "--ttl", "3s", w.src, "--", "sh", "-c", stubbornTask)
	pid := p.says(`pid (\d+)`)
	p.fails("the lease expired")
	w.ends(protocol.StateExpired, protocol.Expired)
	must(t, absent("/proc/"+pid)())
	must(t, holds(w.at("file"), "written\n")())
}

func TestRunReadOnly(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("file"), "mine")
	w.start("run", w.src, "--read-only", "--", "sh", "-c", "cat file && echo theirs > file").fails("Read-only file system")
	must(t, holds(w.at("file"), "mine")())
}

func TestAgentTextCannotDriveTheTerminal(t *testing.T) {
	w := newWorld(t)
	task, _ := w.onTerminal("delegate", w.src, "--peer", w.startExecutor().url, "--prompt", "printf '\\033]0;title\\007 end' # \x1b[2J")
	task.says("title. end")
	task.succeeds()
	status, _ := w.onTerminal("status", "last")
	status.says("title. end")
	list, _ := w.onTerminal("list")
	list.says("printf")
	for _, p := range []*process{task, status, list} {
		if strings.ContainsAny(p.succeeds(), "\x1b\a") {
			t.Errorf("control characters in %q", &p.stdout)
		}
	}
}
