package local

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/ticket"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/daemon/task"
	"github.com/awcp-mount/awcp-mount/daemon/taskdir"
	"github.com/awcp-mount/awcp-mount/fusefs"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A Job is what Run runs.
type Job struct {
	Runner *task.Runner
	// Prompt is an agent's one task. Its progress and its summary are then shown.
	Prompt string
}

// Run lends directories to a command on this machine, through mounts, and
// returns the command's exit status. An error means that the lease failed.
func Run(ctx context.Context, daemon *client.Client, home string, request protocol.ShareRequest, job Job) (int, error) {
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
	go s.freeOn(ctx, interrupts)
	var outcome protocol.Outcome
	var status int
	err = s.serve(ctx, home, renewals, func(ctx context.Context, t *executor.Task) (err error) {
		outcome, status, err = job.attach(ctx, t, signals)
		return err
	})
	if err != nil {
		outcome = protocol.Outcome{Error: protocol.ErrorOf(err, protocol.TransportError)}
	} else if job.Prompt != "" {
		display.Outcome(outcome)
	}
	ended := s.Finish(context.WithoutCancel(ctx), outcome)
	if err == nil && protocol.CodeOf(ended) != protocol.TaskFailed {
		err = ended
	}
	return status, err
}

// attach returns an error only if the command has not run.
func (j Job) attach(ctx context.Context, t *executor.Task, signals <-chan syscall.Signal) (protocol.Outcome, int, error) {
	t.Prompt, t.Stderr = j.Prompt, display.Filtered(os.Stderr)
	t.Stdout, t.Progress = io.Discard, func(message string) { display.Notice("awcp-mount: %s", message) }
	terminal, notTerminal := term.GetState(syscall.Stdin)
	result, status, err := j.Runner.Attach(ctx, t, signals)
	// A command that was ended from outside had no chance to leave the terminal as it found it.
	if ctx.Err() != nil && notTerminal == nil && InForeground() {
		_ = term.Restore(syscall.Stdin, terminal)
	}
	if protocol.CodeOf(err) == protocol.SetupFailed {
		return protocol.Outcome{}, 0, err
	}
	return protocol.Outcome{Summary: result.Summary, Error: protocol.ErrorOf(err, protocol.TaskFailed)}, status, nil
}

// serve calls work with the share mounted. Its context ends if the lease or a mount does.
func (s *Share) serve(ctx context.Context, home string, renewals <-chan time.Time, work func(context.Context, *executor.Task) error) error {
	place, err := claimPlace(filepath.Join(home, "work", "run"), s.Ticket.DelegationID)
	if err != nil {
		return err
	}
	defer place.release()
	manifest, stopDescribing, err := s.describe(place.root(), renewals)
	if err != nil {
		return protocol.ErrorOf(err, protocol.SetupFailed)
	}
	defer stopDescribing()
	lasting := context.WithoutCancel(ctx)
	mounted, err := mountAll(lasting, s.Ticket, place.root(), home)
	if err != nil {
		return errors.Join(protocol.ErrorOf(err, protocol.SetupFailed), ticket.Unmount(lasting, mounted...))
	}
	post, err := manifest.Open(taskdir.Host{Settle: mounted.settle, Links: mounted.links(), Send: func(call protocol.Call) {
		_ = s.daemon.Pass(ctx, s.Ticket.DelegationID, call) // one that matters is sent again
	}})
	if err != nil {
		return errors.Join(protocol.ErrorOf(err, protocol.SetupFailed), ticket.Unmount(lasting, mounted...))
	}
	s.post.Store(post)
	running, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-s.ended:
		case <-running.Done():
		}
		stop()
	}()
	t := s.newTask(place.root())
	t.Connect(manifest, post)
	for _, mount := range mounted {
		defer context.AfterFunc(mount.Ending(), stop)()
		t.ForeignOwner = t.ForeignOwner || mount.ForeignOwner()
	}
	err = work(running, t)
	post.Close()
	return errors.Join(cmp.Or(err, mounted.failure()), ticket.Unmount(lasting, mounted...))
}

func (s *Share) newTask(root string) *executor.Task {
	share := s.Ticket.Share
	t := &executor.Task{
		ID: share.DelegationID, Root: root, Dir: filepath.Join(root, share.Resource), Manifest: taskdir.ManifestPath(root),
		Resources: share.Resources, Local: true, Grants: share.Grants, CacheKey: share.CacheKey, Frozen: share.Handle.Frozen,
	}
	for _, resource := range share.Resources {
		t.Denied = append(t.Denied, resource.Source)
	}
	return t
}

// describe writes the manifest, and keeps its expiry up to date until stop is called.
func (s *Share) describe(root string, renewals <-chan time.Time) (manifest *taskdir.Manifest, stop func(), err error) {
	t, view := s.Ticket, protocol.ViewLive
	if t.Handle.Frozen {
		view = protocol.ViewFrozen
	}
	content := protocol.Manifest{DelegationID: t.DelegationID, Grants: t.Grants, ExpiresAt: t.Lease.ExpiresAt, View: view}
	for _, resource := range t.Resources {
		content.Resources = append(content.Resources, protocol.ManifestResource{Name: resource.Name, Mode: resource.Mode})
	}
	if manifest, err = taskdir.Describe(root, content); err != nil {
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
