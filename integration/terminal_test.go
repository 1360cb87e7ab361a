//go:build linux

package integration

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// thin is a rate, in bits a second, at which some megabytes take a while.
const thin = 8_000_000

func TestSendingAnArchiveShowsProgressOnATerminal(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "head -c 30M /dev/urandom > big")
	link, err := netsim.Start(w.startExecutor().address(), 0)
	must(t, err)
	w.atEnd(link.Close)
	link.Shape(0, thin)
	args := []string{"delegate", w.src, "--peer", link.Addr(), "--transport", "archive", "--prompt", "true"}
	piped := w.start(args...)
	watched, _ := w.onTerminal(args...)
	watched.says(`sending +\d+%`)
	link.Shape(0, 0)
	watched.succeeds()
	if piped.succeeds(); strings.Contains(piped.stderr.String(), "\r") {
		t.Errorf("a pipe got a bar: %v", piped)
	}
}

func TestTheLastWritesShowProgress(t *testing.T) {
	s := newWorld(t).shareOnly(sharing{})
	mount, _ := s.onTerminal("mount", s.ticket, s.mnt)
	mount.says("Mounted")
	s.link.Shape(0, thin)
	s.sh(s.mnt, "head -c 30M /dev/urandom > big")
	mount.signal(syscall.SIGTERM)
	mount.says(`delivering changes +\d+%`)
	s.link.Shape(0, 0)
	mount.succeeds()
	s.prints(s.src, "wc -c < big", "31457280")
}

func TestAReviewsCopyShowsProgressAndCanBeInterrupted(t *testing.T) {
	for _, flag := range []string{"--review", "--min-trust=1"} {
		t.Run(flag, func(t *testing.T) {
			w := newWorld(t)
			w.sh(w.src, "seq 1000 | xargs truncate -s 2M")
			run, _ := w.onTerminal("run", flag, w.src, "--", "true")
			defer w.daemon.signal(syscall.SIGCONT)
			// The daemon gets a small share of the time, so that the copy lasts on any disk.
			eventually(t, func() error {
				w.daemon.signal(syscall.SIGCONT)
				time.Sleep(5 * time.Millisecond)
				w.daemon.freeze()
				return run.stdout.mentions("%")()
			})
			run.signal(syscall.SIGINT)
			w.daemon.signal(syscall.SIGCONT)
			run.says(`(?s)copying for the review +\d+%.*interrupted`)
			w.ends(protocol.StateCancelled, protocol.Cancelled)
		})
	}
}

func TestAWaitShowsItsTime(t *testing.T) {
	w := newWorld(t)
	w.review("touch made").succeeds()
	w.daemon.freeze()
	defer w.daemon.signal(syscall.SIGCONT)
	apply, _ := w.onTerminal("apply", "last")
	apply.says(`apply +\[\d+s\]`)
	w.daemon.signal(syscall.SIGCONT)
	apply.says(` \rLease `)
	apply.succeeds()
}

func TestMCPExplainsItselfToAPerson(t *testing.T) {
	server, keyboard := newBareWorld(t).onTerminal("mcp", "--peers", freeAddress())
	server.says("client's configuration")
	_, _ = keyboard.Write([]byte("\x04"))
	server.succeeds()
}

// Whoever adds colour must keep it from pipes, and obey NO_COLOR.
func TestNothingIsColoured(t *testing.T) {
	w := newWorld(t)
	for _, line := range []string{"run src -- cp /etc/passwd .", "diff last", "log last", "status last", "list", "undo last", "undo nonesuch", "trust", "--help"} {
		p, _ := w.onTerminal(strings.Fields(line)...)
		p.wait()
		if p.says("\n"); strings.Contains(p.stdout.String(), "\x1b") {
			t.Errorf("an escape in %v", p)
		}
	}
}
