//go:build linux

package integration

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

// A transcript is a process's output so far.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (tr *transcript) Write(data []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.Write(data)
}

func (tr *transcript) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.String()
}

// A process is one that a test has started.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
}

func launch(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	}
	cmd.WaitDelay = time.Second
	must(t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	return p
}

func (p *process) String() string {
	return fmt.Sprintf("%.200s\nstdout: %.4000s\nstderr: %.12000s", strings.Join(p.cmd.Args[1:], " "), &p.stdout, &p.stderr)
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// freeze returns once SIGSTOP has stopped every thread, which on a busy machine is well after it is sent.
func (p *process) freeze() {
	p.t.Helper()
	p.signal(syscall.SIGSTOP)
	eventually(p.t, func() error {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.cmd.Process.Pid))
		for _, thread := range threads {
			if status, err := os.ReadFile(thread); !bytes.Contains(status, []byte("\nState:\tT")) {
				return fmt.Errorf("%s does not say stopped: %.100q, %w", thread, status, err)
			}
		}
		return err
	})
}

// wait returns the exit status.
func (p *process) wait() int {
	p.t.Helper()
	return p.waitFor(patience)
}

func (p *process) waitFor(limit time.Duration) int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(limit):
		p.signal(syscall.SIGKILL)
		p.t.Fatalf("still running after %v: %v", limit, p)
	}
	return p.cmd.ProcessState.ExitCode()
}

// succeeds returns the standard output.
func (p *process) succeeds() string {
	p.t.Helper()
	if status := p.wait(); status != 0 {
		p.t.Fatalf("exit status %d: %v", status, p)
	}
	return p.stdout.String()
}

// fails checks for a failure whose message has each of the phrases.
func (p *process) fails(phrases ...string) {
	p.t.Helper()
	if p.wait() == 0 {
		p.t.Fatalf("unexpected success: %v", p)
	}
	for _, phrase := range phrases {
		if !strings.Contains(p.stderr.String(), phrase) {
			p.t.Fatalf("the message lacks %q: %v", phrase, p)
		}
	}
}

// stop asks the process to end, and expects it to succeed.
func (p *process) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	p.succeeds()
}

func (p *process) kill() {
	p.t.Helper()
	p.signal(syscall.SIGKILL)
	p.wait()
}

// says waits for output that matches pattern, and returns its last group.
func (p *process) says(pattern string) string {
	p.t.Helper()
	var match []string
	alive := time.Now()
	eventually(p.t, func() error {
		if p.running() {
			alive = time.Now()
		}
		if match = regexp.MustCompile(pattern).FindStringSubmatch(p.stdout.String() + p.stderr.String()); match != nil {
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

// reset forgets what has been checked.
func (tr *transcript) reset() {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.text.Reset()
}
