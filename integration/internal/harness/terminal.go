//go:build linux

package harness

import (
	"io"
	"os/exec"

	"github.com/creack/pty"
)

// OnTerminal starts the product on a terminal, and returns its keyboard.
func (w *World) OnTerminal(args ...string) (*Process, io.Writer) {
	w.T.Helper()
	return w.LaunchOnTerminal(w.Command(w.Binary, args...))
}

// LaunchOnTerminal is OnTerminal for any command.
func (w *World) LaunchOnTerminal(cmd *exec.Cmd) (*Process, io.Writer) {
	w.T.Helper()
	keyboard, terminal, err := pty.Open()
	Must(w.T, err)
	defer terminal.Close()
	w.AtEnd(func() { _ = keyboard.Close() })
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = terminal, terminal, terminal, true
	p := w.Launch(cmd)
	go func() { _, _ = io.Copy(&p.Stdout, keyboard) }()
	return p, keyboard
}
