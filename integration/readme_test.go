//go:build linux

package integration

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// A machine is a network and a host name of its own, with a user whose home is new.
type machine struct {
	*world
	pid, home string
	user      int
}

// twoMachines joins them by a cable. Each one's address is its name too.
func (w *world) twoMachines(user int) (here, there machine) {
	w.t.Helper()
	machines := []*machine{&here, &there}
	for i, m := range machines {
		holder := w.launch(w.command("unshare", "--net", "--uts", "sh", "-ec", `hostname "$0"; ip link set lo up; echo up; exec sleep infinity`, fmt.Sprint("192.0.2.", i+1)))
		holder.says("up")
		*m = machine{w, fmt.Sprint(holder.cmd.Process.Pid), w.mkdir(fmt.Sprint("user", i)), user}
		w.sh(m.home, fmt.Sprintf("mkdir project; chown -R %d:%[1]d .", user))
	}
	w.sh(w.dir, "nsenter -t "+here.pid+" -n ip link add cable type veth peer name cable netns "+there.pid)
	for _, m := range machines {
		w.sh(w.dir, "nsenter -t "+m.pid+` -n -u sh -ec 'ip address add "$(hostname)/24" dev cable; ip link set cable up'`)
	}
	return here, there
}

// types runs a line in the user's project, on a terminal.
func (m machine) types(line string) *process {
	m.t.Helper()
	keyboard, terminal, err := pty.Open()
	must(m.t, err)
	defer terminal.Close()
	m.atEnd(func() { _ = keyboard.Close() })
	id := fmt.Sprint(m.user)
	cmd := m.command("nsenter", "-t", m.pid, "-n", "-u", "-S", id, "-G", id, "sh", "-ec", "cd ~/project; exec "+line)
	cmd.Env = []string{"HOME=" + m.home, "PATH=" + m.path("bin") + ":" + binDir + ":/usr/bin:/bin", "GORACE=atexit_sleep_ms=0", "GIT_PAGER=cat"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = terminal, terminal, terminal, true
	p := m.launch(cmd)
	go func() { _, _ = io.Copy(&p.stdout, keyboard) }()
	return p
}

func TestTheReadmesCommands(t *testing.T) {
	needRoot(t)
	needPrograms(t, "unshare", "nsenter", "ip", "hostname", "fusermount3")
	var lines []string
	for _, block := range quoted(t, "../README.md", "sh") {
		// CI is what runs the targets of make.
		lines = append(lines, slices.DeleteFunc(strings.Split(strings.TrimSpace(block), "\n"), regexp.MustCompile(`^(sudo )?make\b`).MatchString)...)
	}
	for name, user := range map[string]int{"root": 0, "unprivileged": usersExecutor} {
		t.Run(name, func(t *testing.T) {
			w := newBareWorld(t)
			w.sh(w.mkdir("bin"), `printf '#!/bin/sh\ntest -t 0 && touch by-agent\n' > claude; chmod +x claude`)
			followReadme(w, user, lines)
		})
	}
}

// followReadme types each line, and checks what the README says of it.
func followReadme(w *world, user int, lines []string) {
	t := w.t
	here, there := w.twoMachines(user)
	note, pairing := here.home+"/project/note.txt", ""
	outcomes := map[string]func(*process){
		"doctor":      func(p *process) { p.says("ok +mount") },
		"run .":       func(*process) { must(t, exists(note)()) },
		"diff":        func(p *process) { p.says("b/note.txt") },
		"undo":        func(*process) { must(t, absent(note)()) },
		"run --agent": func(*process) { must(t, exists(here.home+"/project/by-agent")()) },
		"ui":          func(p *process) { p.says("Serving the page") },
		"executor":    func(p *process) { pairing = p.says(`peer add NAME ('\S+')`) },
		"peer add":    func(p *process) { p.says("Added build") },
		"delegate":    func(*process) { must(t, holds(note, "192.0.2.2\n")()) },
		"share": func(p *process) {
			p.says("Sharing")
			must(t, exec.Command("cp", "-p", here.home+"/project.ticket", there.home).Run())
		},
		"mount": func(p *process) {
			p.says("Mounted")
			there.types("grep 192.0.2.2 ~/project/note.txt").succeeds()
		},
	}
	for _, line := range lines {
		m := here
		if strings.Contains(line, "# there") {
			m = there
		}
		// The one placeholder stands for what the executor printed.
		p := m.types(regexp.MustCompile(`'https://.*\.\.\.'`).ReplaceAllLiteralString(line, pairing))
		if !strings.Contains(line, "until Ctrl-C") {
			p.succeeds()
		}
		for command, check := range outcomes {
			if strings.HasPrefix(line, "awcp-mount "+command) {
				check(p)
				delete(outcomes, command)
			}
		}
	}
	for command := range outcomes {
		t.Errorf("the README does not show %q", command)
	}
	w.atEnd(func() {
		if log, _ := os.ReadFile(here.home + "/.awcp/daemon.log"); len(log) > 0 {
			t.Errorf("the daemon logged: %s", log)
		}
	})
}
