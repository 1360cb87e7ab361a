package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A command is a program and its arguments. It has no working directory: the
// chdir would happen while this process waits in fork, beyond any timeout.
type command []string

func (c command) String() string {
	return filepath.Base(c[0]) + " " + strings.Join(c[1:min(len(c), 6)], " ")
}

func git(repository string, args ...string) command {
	return append(command{"git", "-C", repository}, args...)
}

// childEnv keeps the user's git settings out, and makes commit ids repeatable.
var childEnv = append(
	slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") }),
	"LC_ALL=C",
	"GIT_CONFIG_GLOBAL=/dev/null",
	"GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_DATE="+corpusTime.Format(time.RFC3339),
	"GIT_COMMITTER_DATE="+corpusTime.Format(time.RFC3339),
)

// prepare gives the child a process group of its own. It can then be killed
// with its descendants, and Ctrl-C leaves the order of clean-up to us.
func (c command) prepare() *exec.Cmd {
	cmd := exec.Command(c[0], c[1:]...)
	cmd.Env = childEnv
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// run returns what the command wrote to standard output and standard error.
func (c command) run(ctx context.Context) (string, error) {
	var output bytes.Buffer
	cmd := c.prepare()
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		return "", err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	select {
	case err := <-exited:
		if err != nil {
			return "", fmt.Errorf("%s: %w\n%s", c, err, tail(output.Bytes()))
		}
		return output.String(), nil
	case <-ctx.Done():
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	select {
	case <-exited:
	case <-time.After(time.Second):
		// A process inside a FUSE request dies only once clean-up ends the mount.
	}
	return "", fmt.Errorf("%s: %w", c, context.Cause(ctx))
}

func runAll(ctx context.Context, commands ...command) error {
	for _, c := range commands {
		if _, err := c.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// tail returns as much of the end of output as suits an error message.
func tail(output []byte) []byte {
	return bytes.TrimSpace(output[max(0, len(output)-2000):])
}
