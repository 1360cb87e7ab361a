package process

import (
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// A command shares its runner's process group, so that the terminal treats both as one job. In a
// namespace that group has no number, and a shell with job control cannot give the terminal back to it.

// NeedsOwnGroup reports whether a command is such a shell, on this process's terminal, and would take that for a failure.
func NeedsOwnGroup(argv []string) bool {
	if len(argv) == 0 || !slices.Contains([]string{"sh", "dash", "ash"}, filepath.Base(argv[0])) {
		return false
	}
	group, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp() && !slices.ContainsFunc(argv[1:], func(arg string) bool { return arg != "-i" && arg != "-l" })
}

// takeTerminalBack does so only from a group that has ended.
func takeTerminalBack() {
	if group, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP); err == nil && group > 0 && syscall.Kill(-group, 0) == syscall.ESRCH {
		signal.Ignore(syscall.SIGTTOU)
		defer signal.Reset(syscall.SIGTTOU)
		_ = unix.IoctlSetPointerInt(syscall.Stdin, unix.TIOCSPGRP, unix.Getpgrp())
	}
}
