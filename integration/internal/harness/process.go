//go:build linux

package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Transcript is a process's output so far.
type Transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (tr *Transcript) Write(data []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.Write(data)
}

func (tr *Transcript) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.String()
}

// A Process is one that a test has started.
type Process struct {
	t              *testing.T
	Cmd            *exec.Cmd
	Stdout, Stderr Transcript
	Exited         chan struct{}
}

// Launch starts a process that no world stops or checks.
func Launch(t *testing.T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, Cmd: cmd, Exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout, cmd.Stderr = &p.Stdout, &p.Stderr
	}
	cmd.WaitDelay = time.Second
	Must(t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(p.Exited)
	}()
	return p
}

func (p *Process) String() string {
	return fmt.Sprintf("%.200s\nstdout: %.4000s\nstderr: %.12000s", strings.Join(p.Cmd.Args[1:], " "), &p.Stdout, &p.Stderr)
}

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.Exited:
		return false
	default:
		return true
	}
}

// Signal sends one, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.Cmd.Process.Signal(signal) }

// Freeze returns once SIGSTOP has stopped every thread, which on a busy machine is well after it is sent.
func (p *Process) Freeze() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
	Eventually(p.t, func() error {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.Cmd.Process.Pid))
		for _, thread := range threads {
			if status, err := os.ReadFile(thread); !bytes.Contains(status, []byte("\nState:\tT")) {
				return fmt.Errorf("%s does not say stopped: %.100q, %w", thread, status, err)
			}
		}
		return err
	})
}

// Wait returns the exit status.
func (p *Process) Wait() int {
	p.t.Helper()
	return p.WaitFor(Patience)
}

// WaitFor is Wait with a limit of its own.
func (p *Process) WaitFor(limit time.Duration) int {
	p.t.Helper()
	select {
	case <-p.Exited:
	case <-time.After(limit):
		p.Signal(syscall.SIGKILL)
		p.t.Fatalf("still running after %v: %v", limit, p)
	}
	return p.Cmd.ProcessState.ExitCode()
}

// Succeeds returns the standard output.
func (p *Process) Succeeds() string {
	p.t.Helper()
	if status := p.Wait(); status != 0 {
		p.t.Fatalf("exit status %d: %v", status, p)
	}
	return p.Stdout.String()
}

// Fails checks for a failure whose message has each of the phrases.
func (p *Process) Fails(phrases ...string) {
	p.t.Helper()
	if p.Wait() == 0 {
		p.t.Fatalf("unexpected success: %v", p)
	}
	for _, phrase := range phrases {
		if !strings.Contains(p.Stderr.String(), phrase) {
			p.t.Fatalf("the message lacks %q: %v", phrase, p)
		}
	}
}

// Stop asks the process to end, and expects it to succeed.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Succeeds()
}

// Kill returns once the process is dead.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Says waits for output that matches pattern, and returns its last group.
func (p *Process) Says(pattern string) string {
	p.t.Helper()
	var match []string
	alive := time.Now()
	Eventually(p.t, func() error {
		if p.Running() {
			alive = time.Now()
		}
		if match = regexp.MustCompile(pattern).FindStringSubmatch(p.Stdout.String() + p.Stderr.String()); match != nil {
			return nil
		}
		// A terminal's output is still being copied when its process ends.
		if time.Since(alive) > 2*time.Second {
			p.t.Fatalf("ended without saying %q: %v", pattern, p)
		}
		return fmt.Errorf("has not said %q: %v", pattern, p)
	})
	return match[len(match)-1]
}

// Reset forgets what has been checked.
func (tr *Transcript) Reset() {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.text.Reset()
}

// KillAt kills the process as soon as check passes. It looks often, since the moment is short.
func (p *Process) KillAt(check func() error) {
	p.t.Helper()
	for deadline := time.Now().Add(Patience); check() != nil; time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			p.t.Fatal(check())
		}
	}
	p.Kill()
}

// Dead returns a check that a process has ended, though nobody may have waited for it.
func Dead(pid string) func() error {
	return func() error {
		if _, err := os.Readlink("/proc/" + pid + "/exe"); err == nil {
			return fmt.Errorf("process %s is alive", pid)
		}
		return nil
	}
}

// Descriptors counts those that a process has open.
func Descriptors(t *testing.T, p *Process) int {
	t.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.Cmd.Process.Pid))
	Must(t, err)
	return len(entries)
}

// ProcFiles returns the paths that match in the process's folder of /proc.
func (p *Process) ProcFiles(pattern string) []string {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/%s", p.Cmd.Process.Pid, pattern))
	return paths
}

// Mentions returns a check that the output has the phrase.
func (tr *Transcript) Mentions(phrase string) func() error {
	return func() error {
		if !strings.Contains(tr.String(), phrase) {
			return fmt.Errorf("no %q in: %s", phrase, tr)
		}
		return nil
	}
}
