// Package agent starts coding agents and reads their output, as presets describe.
package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/sandbox"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
)

// A Preset is all that is known of an agent. docs/agents.md describes its file.
type Preset struct {
	Card        executor.Card `json:"card"`
	Install     string        `json:"install"`
	Task        invocation    `json:"task"`
	Interactive invocation    `json:"interactive"`
	State       sandbox.State `json:"state"`
	Writable    []string      `json:"writable"`
	Output      []rule        `json:"output"`

	name string
}

// An invocation has flags for either case, since an agent may drop its own guards only inside our sandbox.
type invocation struct {
	Command    []string `json:"command"`
	Confined   []string `json:"confined"`
	Unconfined []string `json:"unconfined"`
}

// ErrNotFound reports that an agent's program is missing.
var ErrNotFound = errors.New("not found")

// Argv returns the command for a task or a session in box, which may be nil.
func (p *Preset) Argv(interactive bool, box *sandbox.Sandbox, extra []string) ([]string, error) {
	how := p.Task
	if interactive {
		how = p.Interactive
	}
	if len(how.Command) == 0 {
		return nil, fmt.Errorf("the agent %s has no interactive command; give it a task with --prompt", p.name)
	}
	if _, err := exec.LookPath(how.Command[0]); err != nil {
		return nil, fmt.Errorf("the agent %s needs the program %q, which was %w; put it on PATH, or install it: %s",
			p.name, how.Command[0], ErrNotFound, cmp.Or(p.Install, "see its own instructions"))
	}
	if box == nil {
		return slices.Concat(how.Command, how.Unconfined, extra), nil
	}
	return slices.Concat(how.Command, how.Confined, extra), nil
}

// Open adds to a sandbox's options what the agent needs. A nil preset needs nothing.
func (p *Preset) Open(options *sandbox.Options) error {
	if p == nil {
		return nil
	}
	options.State = p.State
	for _, path := range p.Writable {
		path = sandbox.Expand(path)
		if _, err := os.Stat(path); err != nil {
			if err := os.MkdirAll(path, 0o700); err != nil {
				return fmt.Errorf("the agent %s needs a folder to write to: %w", p.name, err)
			}
		}
		options.Writable = append(options.Writable, path)
	}
	return nil
}
