package local

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// InForeground reports whether this process may use its terminal.
func InForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// keepTerminal returns a function that takes the terminal back from a command that has ended, and can restore its modes.
func keepTerminal() (restore func(modes bool)) {
	state, notTerminal := term.GetState(syscall.Stdin)
	return func(modes bool) {
		if notTerminal != nil {
			return
		}
		// A shell in the sandbox cannot give it back: it has no name for this process's group.
		if group, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP); err == nil && syscall.Kill(-group, 0) == syscall.ESRCH {
			signal.Ignore(syscall.SIGTTOU)
			_ = unix.IoctlSetPointerInt(syscall.Stdin, unix.TIOCSPGRP, unix.Getpgrp())
		}
		if modes && InForeground() {
			_ = term.Restore(syscall.Stdin, state)
		}
	}
}
