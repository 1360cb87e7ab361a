package process

import (
	"fmt"
	"os"
	"syscall"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/sandbox"
)

// How a command is confined. One of these follows SupervisorArg.
const (
	unconfined = "unconfined"
	sandboxed  = "sandboxed"
	offline    = "offline"
)

// entering precedes one of those for the supervisor's child, which enters the sandbox and becomes the command.
const entering = "entering-"

// confine prepares the supervisor's arguments. It returns no rules for a command that is unconfined.
func (c *Command) confine() (confinement string, rules *os.File, env []string, err error) {
	if c.Sandbox == nil {
		return unconfined, nil, nil, nil
	}
	task := sandbox.Task{Root: c.Root, Denied: c.Denied}
	for _, stream := range []any{c.Stdin, c.Stdout, c.Stderr} {
		if file, ok := stream.(*os.File); ok {
			task.Streams = append(task.Streams, file)
		}
	}
	confinement = sandboxed
	if !c.Sandbox.Profile().AllowNetwork {
		confinement = offline
	}
	rules, env, err = c.Sandbox.Prepare(task)
	return confinement, rules, env, err
}

// enter returns only if it fails.
func enter(confinement string, argv []string) error {
	if err := sandbox.Enter(rulesFD, confinement == offline); err != nil {
		return fmt.Errorf("enter the sandbox: %w; --no-sandbox does without it", err)
	}
	path, err := find(argv[0])
	if err != nil {
		return err
	}
	threadDiesWithParent()
	return syscall.Exec(path, argv, os.Environ())
}
