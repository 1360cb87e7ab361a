package local

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/process"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/ticket"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/daemon/taskdir"
	"github.com/awcp-mount/awcp-mount/fusefs"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Run lends a directory to a command on this machine, through a mount, and
// returns the command's exit status. An error means that the lease failed.
func Run(ctx context.Context, daemon *client.Client, home string, request protocol.ShareRequest, job *Job) (int, error) {
	if err := fusefs.Check(); err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	interrupts := make(chan struct{}, 1)
	signals := relaySignals(ctx, stop, interrupts)
	request.Listen, request.Supervised = "127.0.0.1:0", true
	renewals := make(chan time.Time, 1)
	s, err := hold(ctx, daemon, request, func(t *ticket.Ticket) {
		select {
		case <-renewals: // only the latest counts
		default:
		}
		renewals <- t.Lease.ExpiresAt.Time
	})
	if err != nil {
		return 0, err
	}
	job.command.Env, job.command.Signals = []string{"AWCP_DELEGATION_ID=" + s.Ticket.DelegationID}, signals
	go s.freeOn(ctx, interrupts)
	status, err := s.run(ctx, home, renewals, &job.command)
	outcome := protocol.Outcome{Error: protocol.ErrorOf(err, protocol.TransportError)}
	if err == nil {
		outcome, status = job.conclude(status)
	}
	ended := s.Finish(context.WithoutCancel(ctx), outcome)
	if err == nil && protocol.CodeOf(ended) != protocol.TaskFailed {
		err = ended
	}
	return status, err
}

func (s *Share) run(ctx context.Context, home string, renewals <-chan time.Time, command *process.Command) (int, error) {
	place, err := claimPlace(filepath.Join(home, "work", "run"), s.Ticket.DelegationID, s.Ticket.Resource)
	if err != nil {
		return 0, err
	}
	defer place.release()
	manifest, stopDescribing, err := s.describe(place.root(), renewals)
	if err != nil {
		return 0, protocol.ErrorOf(err, protocol.SetupFailed)
	}
	defer stopDescribing()
	mount, err := s.Ticket.Mount(context.WithoutCancel(ctx), place.mountpoint, ticket.MountOptions{Home: home})
	if err != nil {
		return 0, protocol.ErrorOf(err, protocol.SetupFailed)
	}
	post, err := manifest.Open(taskdir.Host{Settle: mount.Settle, Send: func(call protocol.Call) {
		_ = s.daemon.Pass(ctx, s.Ticket.DelegationID, call) // one that matters is sent again
	}})
	if err != nil {
		return 0, errors.Join(protocol.ErrorOf(err, protocol.SetupFailed), mount.Unmount(context.WithoutCancel(ctx)))
	}
	s.post.Store(post)
	command.OnPause = post.OnPause
	running, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-mount.Ending().Done():
		case <-s.ended:
		case <-running.Done():
		}
		stop()
	}()
	command.Root, command.Dir, command.ForeignOwner = place.root(), place.mountpoint, mount.ForeignOwner()
	command.Frozen = s.Ticket.Handle.Frozen
	terminal, notTerminal := term.GetState(syscall.Stdin)
	status, err := command.Run(running)
	post.Close()
	// A command that was ended from outside had no chance to leave the terminal as it found it.
	if running.Err() != nil && notTerminal == nil && InForeground() {
		_ = term.Restore(syscall.Stdin, terminal)
	}
	if cause := context.Cause(mount.Ending()); err == nil && !errors.Is(cause, fusefs.ErrLeaseEnded) {
		err = cause
	}
	return status, errors.Join(err, mount.Unmount(context.WithoutCancel(ctx)))
}

// describe writes the manifest, and keeps its expiry up to date until stop is called.
func (s *Share) describe(root string, renewals <-chan time.Time) (manifest *taskdir.Manifest, stop func(), err error) {
	t, view := s.Ticket, protocol.ViewLive
	if t.Handle.Frozen {
		view = protocol.ViewFrozen
	}
	manifest, err = taskdir.Describe(root, protocol.Manifest{
		DelegationID: t.DelegationID, Resources: []protocol.ManifestResource{{Name: t.Resource, Mode: t.Lease.AccessMode}},
		Grants: t.Grants, ExpiresAt: t.Lease.ExpiresAt, View: view,
	})
	if err != nil {
		return nil, nil, err
	}
	var renewer sync.WaitGroup
	stopped := make(chan struct{})
	renewer.Go(func() {
		defer manifest.Close()
		for {
			select {
			case expiry := <-renewals:
				manifest.Renew(expiry)
			case <-stopped:
				return
			}
		}
	})
	return manifest, func() {
		close(stopped)
		renewer.Wait()
	}, nil
}
