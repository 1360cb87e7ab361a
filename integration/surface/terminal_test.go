//go:build linux

package surface

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// thin is a rate, in bits a second, at which some megabytes take a while.
const thin = 8_000_000

func TestSendingAnArchiveShowsProgressOnATerminal(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "head -c 30M /dev/urandom > big")
	link, err := netsim.Start(w.StartExecutor().Address(), 0)
	harness.Must(t, err)
	w.AtEnd(link.Close)
	link.Shape(0, thin)
	args := []string{"delegate", w.Src, "--peer", link.Addr(), "--transport", "archive", "--prompt", "true"}
	piped := w.Start(args...)
	watched, _ := w.OnTerminal(args...)
	watched.Says(`sending +\d+%`)
	link.Shape(0, 0)
	watched.Succeeds()
	if piped.Succeeds(); strings.Contains(piped.Stderr.String(), "\r") {
		t.Errorf("a pipe got a bar: %v", piped)
	}
}

func TestTheLastWritesShowProgress(t *testing.T) {
	s := harness.NewWorld(t).ShareOnly(harness.Sharing{})
	mount, _ := s.OnTerminal("mount", s.Ticket, s.Mnt)
	mount.Says("Mounted")
	s.Link.Shape(0, thin)
	s.Sh(s.Mnt, "head -c 30M /dev/urandom > big")
	mount.Signal(syscall.SIGTERM)
	mount.Says(`delivering changes +\d+%`)
	s.Link.Shape(0, 0)
	mount.Succeeds()
	s.Prints(s.Src, "wc -c < big", "31457280")
}

func TestAReviewsCopyShowsProgressAndCanBeInterrupted(t *testing.T) {
	for _, flag := range []string{"--review", "--min-trust=1"} {
		t.Run(flag, func(t *testing.T) {
			w := harness.NewWorld(t)
			w.Sh(w.Src, "seq 6000 | split -a 4 -l 1")
			run, _ := w.OnTerminal("run", flag, w.Src, "--", "true")
			defer w.Daemon.Signal(syscall.SIGCONT)
			// The daemon gets a small share of the time, so that the copy lasts on any disk.
			harness.Eventually(t, func() error {
				w.Daemon.Signal(syscall.SIGCONT)
				time.Sleep(5 * time.Millisecond)
				w.Daemon.Freeze()
				return run.Stdout.Mentions("%")()
			})
			run.Signal(syscall.SIGINT)
			w.Daemon.Signal(syscall.SIGCONT)
			run.Says(`(?s)copying for the review +\d+%.*interrupted`)
			w.Ends(protocol.StateCancelled, protocol.Cancelled)
		})
	}
}

func TestAWaitShowsItsTime(t *testing.T) {
	w := harness.NewWorld(t)
	w.Review("touch made").Succeeds()
	w.Daemon.Freeze()
	defer w.Daemon.Signal(syscall.SIGCONT)
	apply, _ := w.OnTerminal("apply", "last")
	apply.Says(`apply +\[\d+s\]`)
	w.Daemon.Signal(syscall.SIGCONT)
	apply.Says(` \rLease `)
	apply.Succeeds()
}

func TestMCPExplainsItselfToAPerson(t *testing.T) {
	server, keyboard := harness.NewBareWorld(t).OnTerminal("mcp", "--peers", harness.FreeAddress())
	server.Says("client's configuration")
	_, _ = keyboard.Write([]byte("\x04"))
	server.Succeeds()
}

// Whoever adds colour must keep it from pipes, and obey NO_COLOR, as TestDiffOnATerminal checks.
func TestOnlyADiffIsColoured(t *testing.T) {
	w := harness.NewWorld(t)
	for _, line := range []string{"run src -- cp /etc/passwd .", "log last", "status last", "list", "undo last", "undo nonesuch", "trust", "--help"} {
		p, _ := w.OnTerminal(strings.Fields(line)...)
		p.Wait()
		if p.Says("\n"); strings.Contains(p.Stdout.String(), "\x1b") {
			t.Errorf("an escape in %v", p)
		}
	}
}
