package bridge

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const (
	terminalVariable = "AWCP_ASK_ON"
	nobody           = "nobody"
)

// AskOn returns the environment in which ssh puts its questions to this program, for Ask. The daemon has no terminal of its own.
// With none given, a question ends the login: a jump host's ssh does not inherit BatchMode, and would try empty passwords until the account is locked.
func AskOn(terminal string) []string {
	return []string{"SSH_ASKPASS=" + Local{}.Program(), "SSH_ASKPASS_REQUIRE=force", terminalVariable + "=" + cmp.Or(terminal, nobody)}
}

// Asked reports whether ssh has started this process with a question. A command that ssh runs may be another awcp-mount.
func Asked(args []string) bool {
	return os.Getenv(terminalVariable) != "" && len(args) == 2 && strings.ContainsAny(args[1], " :")
}

// Ask puts ssh's question on the terminal of AskOn, and returns the answer. It shows only an answer about a host's key.
func Ask(question string) (string, error) {
	if os.Getenv(terminalVariable) == nobody {
		return "", giveUp(question)
	}
	terminal, err := os.OpenFile(os.Getenv(terminalVariable), os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		return "", err
	}
	defer terminal.Close()
	fd := int(terminal.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	if os.Getenv("SSH_ASKPASS_PROMPT") == "none" { // as in "touch your key"
		_, err := fmt.Fprintln(terminal, question)
		return "", err
	}
	stopped := make(chan os.Signal, 1)
	signal.Notify(stopped, syscall.SIGTERM)
	type typed struct {
		text string
		err  error
	}
	answered := make(chan typed, 1)
	go func() {
		_, _ = fmt.Fprint(terminal, question)
		if strings.Contains(question, "(yes/no") {
			text, err := bufio.NewReader(terminal).ReadString('\n')
			answered <- typed{strings.TrimSpace(text), err}
			return
		}
		text, err := term.ReadPassword(fd)
		_, _ = fmt.Fprintln(terminal)
		answered <- typed{string(text), err}
	}()
	select {
	case answer := <-answered:
		return answer.text, answer.err
	case <-stopped:
		return "", term.Restore(fd, before)
	}
}

// giveUp ends the ssh that asks. One that only shows a notice, or that can go on to its next key, is left to do so.
func giveUp(question string) error {
	if os.Getenv("SSH_ASKPASS_PROMPT") == "none" || strings.HasPrefix(question, "Enter passphrase") {
		return nil
	}
	// Its end may take this process along, so the reason comes first.
	_, _ = fmt.Fprintf(os.Stderr, "nobody is there to answer %.200q\n", strings.TrimSpace(question))
	// A login has a session of its own. If ssh has ended already, the parent is whatever adopts orphans, such as the user's systemd.
	parent := os.Getppid()
	own, _ := unix.Getsid(0)
	if theirs, err := unix.Getsid(parent); err != nil || theirs != own {
		return errors.New("the login has ended")
	}
	return syscall.Kill(parent, syscall.SIGKILL)
}
