// Package sandbox confines a task's command to its own folder.
//
// The process that serves the task calls Prepare, and hands the rules to a
// child, which calls Enter and then becomes the command. No process that lives
// on has a confined thread: the command could trace that thread, and so drive
// the others.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// Options hold for every task in a Sandbox.
type Options struct {
	// Denied paths can be neither read nor written, even beneath a Writable one.
	Denied    []string
	Writable  []string
	NoNetwork bool
	State     State
}

// A Sandbox is what this machine can enforce of some Options. A nil one confines nothing.
type Sandbox struct {
	options Options
	abi     int
}

// The versions of Landlock that brought what is used here.
const (
	// Before abiRefer no file could move to another directory, which no build survives.
	abiRefer    = 2
	abiTruncate = 3
	abiIoctl    = 5
	abiScopes   = 6
	abiSockets  = 9
)

// New returns nil if this machine can confine nothing. Tell the user its Shortfall.
func New(options Options) (*Sandbox, error) { return newWith(options, landlockABI()) }

func newWith(options Options, abi int) (*Sandbox, error) {
	options.Denied, options.Writable = resolveAll(options.Denied), resolveAll(options.Writable)
	for _, path := range options.Writable {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("cannot make %q writable: %w; create it first", path, errors.Unwrap(err))
		}
		if withinAny(path, options.Denied) {
			return nil, fmt.Errorf("cannot make %q writable: the sandbox is there to keep tasks out of it; choose another path, or use --no-sandbox", path)
		}
	}
	if options.NoNetwork && (abi < abiRefer || !canCutNetwork()) {
		return nil, errors.New("--no-network cannot be enforced here: it takes Linux 5.19 or later, with Landlock and seccomp, on amd64 or arm64; drop the flag")
	}
	if abi < abiRefer {
		return nil, nil
	}
	return &Sandbox{options, abi}, nil
}

// Shortfall is a sentence on what this machine cannot enforce, or is empty.
func (s *Sandbox) Shortfall() string {
	const lead = "This kernel's sandbox cannot keep a task from "
	switch {
	case s == nil:
		return "Tasks are not confined: the sandbox takes Linux 5.19 or later, with Landlock enabled."
	case s.abi < abiTruncate:
		return lead + "truncating files, signalling processes or using Unix sockets outside it."
	case s.abi < abiScopes:
		return lead + "signalling processes or using Unix sockets outside it."
	case s.abi < abiSockets:
		return lead + "using named Unix sockets outside it."
	}
	return ""
}

// Profile claims only what is enforced.
func (s *Sandbox) Profile() *protocol.SandboxProfile {
	return &protocol.SandboxProfile{CwdOnly: s != nil && s.abi >= abiTruncate, AllowNetwork: s == nil || !s.options.NoNetwork, AllowExec: true}
}

// A Task is what a Sandbox needs to know of one.
type Task struct {
	// Root is the task's own folder, which it may use even within a denied path.
	Root string
	// Denied adds to that of the Options.
	Denied []string
	// Streams are the files that the command inherits, and may open again by name.
	Streams []*os.File
}

// Prepare makes the task's private folders. It returns the rules for Enter,
// and the environment that points tools to those folders.
func (s *Sandbox) Prepare(task Task) (rules *os.File, env []string, err error) {
	task.Root, task.Denied = resolve(task.Root), slices.Concat(s.options.Denied, resolveAll(task.Denied))
	if env, err = s.privateFolders(task); err == nil {
		rules, err = s.rules(task)
	}
	if err != nil {
		return nil, nil, protocol.Errorf(protocol.SetupFailed, "the sandbox could not be set up: %v", err).WithHint("--no-sandbox does without it")
	}
	return rules, env, nil
}

// resolve returns an absolute path without symlinks, as far as the path exists.
func resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

func resolveAll(paths []string) (resolved []string) {
	for _, path := range paths {
		resolved = append(resolved, resolve(path))
	}
	return resolved
}

// beneath returns what path adds to dir, if it lies strictly inside.
func beneath(path, dir string) (rest string, inside bool) {
	rest, inside = strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
	return rest, inside && rest != ""
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		_, inside := beneath(path, dir)
		return inside || path == dir
	})
}
