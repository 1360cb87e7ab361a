// Package local holds a share for as long as a command of this program runs.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/prompt"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/ticket"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/daemon/taskdir"
	"github.com/awcp-mount/awcp-mount/protocol"
	"github.com/awcp-mount/awcp-mount/sshca"
)

// A Share is a lease that this process holds.
type Share struct {
	Ticket *ticket.Ticket

	daemon *client.Client
	post   atomic.Pointer[taskdir.Post] // nil unless a task is running
	ended  chan struct{}
	lease  protocol.Delegation
	err    error
}

// hold returns once the share is served. It passes renewed each later ticket. The caller must Finish it.
func hold(ctx context.Context, daemon *client.Client, request protocol.ShareRequest, renewed func(*ticket.Ticket)) (*Share, error) {
	key := sshca.NewKey()
	request.PublicKey = key.Public
	s := &Share{daemon: daemon, ended: make(chan struct{})}
	served := make(chan *ticket.Ticket, 1)
	holding, leave := context.WithCancel(context.WithoutCancel(ctx))
	if request.Review || request.MinTrust != nil {
		defer whileCopying(daemon, request, leave)()
	}
	go func() {
		defer close(s.ended)
		defer leave()
		take := func(t *ticket.Ticket) { served <- t }
		s.lease, s.err = daemon.Share(holding, request, func(share protocol.Share) {
			take(&ticket.Ticket{Share: share, PrivateKey: key.Private})
			take = renewed
		})
		close(served)
	}()
	if s.Ticket = <-served; s.Ticket == nil {
		if errors.Is(s.err, context.Canceled) {
			return nil, protocol.Errorf(protocol.Cancelled, "interrupted while the review's copy was being made")
		}
		return nil, s.err
	}
	go func() {
		_, _ = daemon.Wait(holding, s.Ticket.DelegationID, s.observe) // Finish tells how the lease ended
	}()
	return s, nil
}

func (s *Share) observe(event protocol.Event) {
	prompt.Announce(event)
	display.Port(event)
	if post := s.post.Load(); event.Order != nil && post != nil {
		post.Obey(*event.Order)
	} else if event.Order != nil {
		_ = s.daemon.Pass(context.Background(), event.DelegationID, protocol.Call{ID: event.Order.ID, Kind: protocol.CallObeyed, Error: "the task is not running"})
	}
}

// Ended is closed when the lease has ended, or can no longer be held.
func (s *Share) Ended() <-chan struct{} { return s.ended }

// Finish ends the lease, if nothing else has, and returns why it did not complete.
func (s *Share) Finish(ctx context.Context, outcome protocol.Outcome) error {
	stop := display.Working("ending the lease", nil)
	_ = s.daemon.Finish(ctx, s.Ticket.DelegationID, outcome) // how the lease ended is what counts
	<-s.ended
	stop()
	display.Ending(s.lease)
	if s.err == nil && s.lease.Error != nil {
		return s.lease.Error
	}
	return s.err
}

// Publish holds a share, and keeps its ticket at path up to date. If the ticket
// is there already and its share was cut off by a kill, that share goes on, so
// that its mounts resume.
func Publish(ctx context.Context, daemon *client.Client, request protocol.ShareRequest, path string) (*Share, error) {
	if err := checkTicketPath(path, request.Dir); err != nil {
		return nil, err
	}
	if earlier, err := ticket.Read(path); err == nil {
		request.Resume = earlier.DelegationID
	}
	rewrite := func(t *ticket.Ticket) { _ = t.Write(path) } // mounts that are up do not need it
	s, err := hold(ctx, daemon, request, rewrite)
	if request.Resume != "" && protocol.CodeOf(err) == protocol.NotFound {
		request.Resume = ""
		s, err = hold(ctx, daemon, request, rewrite)
	}
	if err != nil {
		return nil, err
	}
	if err := s.Ticket.Write(path); err != nil {
		return nil, s.Finish(ctx, protocol.Outcome{Error: protocol.ErrorOf(err, protocol.SetupFailed)})
	}
	return s, nil
}

// checkTicketPath keeps a slip in the order of the arguments from destroying a file.
func checkTicketPath(path, dir string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && info.Mode().IsRegular() && info.Size() == 0) {
		return nil
	}
	if err == nil && info.Mode().IsRegular() {
		if _, err = ticket.Read(path); !errors.Is(err, ticket.ErrNotTicket) {
			return nil
		}
	}
	return fmt.Errorf("%q exists and is not a ticket; name a new file, as in --ticket %q", path, filepath.Base(dir)+".ticket")
}
