// Package process runs a task's command so that nothing it starts outlives it.
//
// The command runs under a supervisor, which is this program started again.
// The supervisor enters the mount, which the process that serves it must not do
// for a child, and ends the command's whole tree when a pipe from that process
// closes, however that comes about. It stays outside the command's sandbox.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/sandbox"
	"github.com/awcp-mount/awcp-mount/daemon/taskdir"
)

// SupervisorArg is the first argument that makes this program a supervisor.
const SupervisorArg = "--supervise"

// A Command is a program to run in a mount.
type Command struct {
	Argv []string
	// Root is the task's folder, which holds its manifest and Dir.
	Root, Dir string
	// Sandbox, unless it is nil, confines the command to Root and keeps it out of Denied.
	Sandbox *sandbox.Sandbox
	Denied  []string
	// OnPause is as for executor.Task.
	OnPause func(freeze func(frozen bool))
	// Env is added to this process's environment.
	Env []string
	// ForeignOwner is as for fusefs.Mount.
	ForeignOwner bool
	// Frozen is as for executor.Task.
	Frozen bool

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Signals are passed on to the whole tree. If it is nil, the command gets a
	// session of its own, out of reach of this process's terminal.
	Signals <-chan syscall.Signal
}

// Run returns the command's exit status as a shell gives it. The command is ended when ctx is.
func (c *Command) Run(ctx context.Context) (int, error) {
	confinement, rules, env, err := c.confine()
	if err != nil {
		return 0, err
	}
	if rules != nil {
		defer rules.Close()
	}
	stopReturning, err := c.Sandbox.ReturnLogins(sandbox.Task{Root: c.Root, Denied: c.Denied})
	if err != nil {
		return 0, err
	}
	defer stopReturning()
	theirs, orders, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer orders.Close()
	cmd := &exec.Cmd{
		Path: self(), Args: append([]string{"awcp-mount", SupervisorArg, confinement, c.Dir}, c.Argv...), Env: append(c.environment(), env...),
		Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, ExtraFiles: []*os.File{theirs, rules},
		SysProcAttr: &syscall.SysProcAttr{Setsid: c.Signals == nil}, WaitDelay: time.Second,
	}
	if err := errors.Join(cmd.Start(), theirs.Close()); err != nil {
		return 0, fmt.Errorf("start the command: %w", err)
	}
	c.OnPause(func(frozen bool) { freeze(cmd.Process.Pid, frozen) })
	defer c.OnPause(nil)
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for stop := ctx.Done(); ; {
		select {
		case signal := <-c.Signals:
			_, _ = orders.Write([]byte{byte(signal)})
		case <-stop:
			stop, _ = nil, orders.Close()
		case err := <-exited:
			if cmd.ProcessState == nil {
				return 0, err
			}
			return exitStatus(cmd.ProcessState.Sys().(syscall.WaitStatus)), nil
		}
	}
}

func (c *Command) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "AWCP_TOKEN=") })
	// Without its optional lock, "git status" needs no round trip and never gets in the owner's way.
	env = slices.Concat([]string{"GIT_OPTIONAL_LOCKS=0"}, env, c.Env, []string{c.offerSelf(), "PWD=" + c.Dir, "AWCP_MANIFEST=" + taskdir.ManifestPath(c.Root)})
	n, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	configure := func(key, value string) {
		env = append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", n+1), fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, value))
		n++
	}
	if c.ForeignOwner || c.Frozen {
		configure("core.checkStat", "minimal")
	}
	if c.Frozen {
		configure("core.trustctime", "false")
	}
	return env
}

func exitStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// Check reports a program that cannot be found. One that is named relative to
// the task's directory can only be looked for there.
func Check(program string) error {
	if strings.Contains(program, "/") && !strings.HasPrefix(program, "/") {
		return nil
	}
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("cannot run %q: %w; install it, or give its full path", program, errors.Unwrap(err))
	}
	return nil
}
