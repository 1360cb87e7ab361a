package display

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
)

func dumbTerminal() bool { return cmp.Or(os.Getenv("TERM"), "dumb") == "dumb" }

// pagerCommand returns the user's pager, or nothing if there is none that can be run.
func pagerCommand() string {
	command, chosen := os.LookupEnv("PAGER")
	if !chosen {
		command = "less -R"
	}
	words := strings.Fields(command)
	if len(words) == 0 || dumbTerminal() {
		return ""
	}
	// Only a shell can tell what a line with its own syntax runs.
	if _, err := exec.LookPath(words[0]); err != nil && !strings.ContainsAny(words[0], `="'$~\(`) {
		return ""
	}
	return command
}

// page shows on the terminal what write gives it, and returns once the user has left the pager.
func page(write func(io.Writer) error) error {
	buffered := func(to io.Writer) error {
		out := bufio.NewWriter(to)
		return cmp.Or(write(out), out.Flush())
	}
	command := pagerCommand()
	if command == "" {
		return buffered(os.Stdout)
	}
	pager := exec.Command("sh", "-c", command)
	// The first setting gives way to the user's own. With it, less just prints what fits on the screen.
	pager.Env, pager.Stdout, pager.Stderr = append([]string{"LESS=FRX"}, os.Environ()...), os.Stdout, os.Stderr
	input, err := pager.StdinPipe()
	if err != nil {
		return err
	}
	// Ctrl-C is the pager's. If this process left first, the shell and the pager would share the terminal.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	if err := pager.Start(); err != nil {
		return err
	}
	if err = buffered(input); errors.Is(err, syscall.EPIPE) { // the user has seen enough
		err = nil
	}
	_ = input.Close()
	_ = pager.Wait() // it has said so itself if it failed
	return err
}
