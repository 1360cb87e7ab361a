package local

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// stopGrace is how long a command has to obey SIGTERM or SIGHUP.
const stopGrace = 5 * time.Second

// relaySignals returns the signals that the command would have got had it been
// run directly. It calls stop if the command outstays one that asks it to end.
// It tells interrupts of each.
func relaySignals(ctx context.Context, stop func(), interrupts chan<- struct{}) <-chan syscall.Signal {
	caught, relayed := make(chan os.Signal, 4), make(chan syscall.Signal, 4)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(caught, syscall.SIGHUP)
	}
	// A closed pipe must not kill this process, which holds the command's unsent changes.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for {
			select {
			case s := <-caught:
				select {
				case interrupts <- struct{}{}:
				default:
				}
				if s == syscall.SIGTERM || s == syscall.SIGHUP {
					time.AfterFunc(stopGrace, stop)
				} else if InForeground() {
					continue // the terminal has sent it to the command too
				}
				select {
				case relayed <- s.(syscall.Signal):
				default:
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return relayed
}

// freeOn lets a signal reach a task that is paused, or is waiting for approval.
func (s *Share) freeOn(ctx context.Context, interrupts <-chan struct{}) {
	for id := s.Ticket.DelegationID; ; {
		select {
		case <-interrupts:
		case <-ctx.Done():
			return
		}
		waiting, _ := s.daemon.Approvals(ctx)
		for _, request := range waiting {
			if request.DelegationID == id {
				_, _ = s.daemon.Decide(ctx, request.ID, protocol.Decision{}) // it may just have been answered
			}
		}
		_, _ = s.daemon.Resume(ctx, id, protocol.Resumption{}) // it is seldom paused
	}
}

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
