package delegator

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/peer"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	// retireLimit bounds one try at reaching a job whose lease has ended, and at removing it.
	retireLimit = time.Minute
	// fateLimit is how long a failed lease waits to hear what became of its job.
	fateLimit = 15 * time.Second
	// salvageLimit bounds one try at fetching what a job could not deliver.
	salvageLimit = 10 * time.Minute
)

// planJob gives a new lease a job, if its peer has no executor until one is started.
func (d *Delegator) planJob(r *record, request protocol.Request) (err error) {
	if !r.Peer.OnDemand() {
		if !reflect.ValueOf(request.Program).IsZero() {
			return protocol.Errorf(protocol.InvalidRequest, "the executor at %s decides what it runs, and in which sandbox", r.PeerURL).
				WithHint("give --agent, the command and the sandbox's flags to that executor, or use a peer such as ssh://HOST")
		}
		return nil
	}
	if r.Transport == protocol.SSHFS {
		return protocol.Errorf(protocol.InvalidRequest, "the transport sshfs would open a port here, which this peer does not need").WithHint("use the transport mount")
	}
	r.Job, err = peer.NewJob(d.config.Home, r.PeerURL, r.ID, r.LeaseConfig.TTL, request.Program, request.Caller.Env, r.sources())
	r.Terminal, r.Mark = request.Caller.Terminal, request.Caller.Mark
	return err
}

// executor returns a client of the lease's, which must be closed.
func (l *lease) executor() *peer.Peer {
	if r := l.current(); r.Job == nil {
		return peer.New(*r.Peer)
	}
	return l.delegator.streams.Peer(*l.current().Job)
}

// alterJob leaves earlier copies of the record as they are.
func (r *record) alterJob(alter func(*peer.Job)) {
	r.Job = new(*r.Job)
	alter(r.Job)
}

// launch returns once the lease's executor is there to be invited.
func (x *exchange) launch() error {
	if x.current().Job == nil {
		return nil
	}
	defer x.change(func(r *record) { r.Waiting = "" })
	err := x.peer.Launch(x.ending, peer.Launch{
		Terminal: x.current().Terminal,
		Placing: func(submitted protocol.Time, host string) error {
			return x.save(func(r *record) {
				r.alterJob(func(j *peer.Job) { j.Placed, j.Submitted, j.Host = true, submitted, host })
			})
		},
		Unplaced: func() { x.change(func(r *record) { r.alterJob(func(j *peer.Job) { j.Placed = false }) }) },
		Tell:     x.tellOwner,
		Waiting: func(reason string) {
			x.change(func(r *record) { r.Waiting = reason })
			x.tellOwner("the job is waiting: " + reason)
			x.queue()
		},
	})
	if err != nil {
		return err
	}
	// From here on, a restart cannot tell how far the invitation has come.
	return x.save(func(r *record) { r.alterJob(func(j *peer.Job) { j.Since = protocol.Now() }) })
}

// launching reports whether a lease was still waiting for its job when it was last stored.
func (r *record) launching() bool { return r.Job != nil && r.Job.Since.IsZero() }

// withFate adds to a task's failure that its job is being ended, as by pre-emption.
func (x *exchange) withFate(failure *protocol.Error) *protocol.Error {
	if path, _ := x.salvage(x.peer); path != "" { // tryToRetire tries again
		failure = salvaged(failure, path)
	}
	if x.current().Ending != nil {
		return failure
	}
	ctx, cancel := context.WithTimeout(x.access, fateLimit)
	defer cancel()
	if fate := x.peer.Fate(ctx); fate != "" {
		return &protocol.Error{Code: failure.Code, Message: failure.Message + " (" + fate + ")", Hint: failure.Hint}
	}
	return failure
}

// salvage is as for a Peer.
func (l *lease) salvage(executor *peer.Peer) (string, error) {
	ctx, cancel := context.WithTimeout(l.delegator.ctx, salvageLimit)
	defer cancel()
	r := l.current()
	return executor.Salvage(ctx, r.ID, r.Packed())
}

func salvaged(failure *protocol.Error, path string) *protocol.Error {
	return failure.WithHint("the job's files go with it, so its undelivered work has been fetched: unpack " + path)
}

// retireJob removes the job of a lease, once that has ended. It keeps trying as long as the delegator runs, and so does the
// next. The delegator is not idle during the first try, nor while the task may still be running.
func (l *lease) retireJob() {
	d := l.delegator
	executor := l.executor() // at once, while its stream is open
	d.retiring.Add(1)
	letGo := sync.OnceFunc(func() { d.retiring.Add(-1) })
	d.workers.Go(func() {
		defer letGo()
		for pause := time.Second; ; pause = min(2*pause, sweepEvery) {
			_, err := l.wait(d.ctx)
			if err == nil {
				err = l.tryToRetire(executor)
			}
			executor.Close()
			if err == nil || d.ctx.Err() != nil {
				return
			}
			slog.Info("the job of a lease that has ended is still to be removed", "id", l.id, "error", err)
			if r := l.current(); !r.Begun || r.ActiveLease == nil || time.Since(r.ActiveLease.ExpiresAt.Time) > packGrace {
				letGo()
			}
			select {
			case <-time.After(pause):
			case <-d.ctx.Done():
				return
			}
			if l.entry.overdue() && !d.holdsVolume(new(l.current())) {
				return
			}
			executor = l.executor()
		}
	})
}

// holdsVolume reports whether a lease's work may be on a volume, which nothing else would read or remove. Such a lease outlasts its retention.
func (d *Delegator) holdsVolume(r *record) bool {
	return r.Begun && r.Job != nil && r.Job.Token != "" && r.Job.MayHaveVolume(d.config.Home)
}

func awaitJob(ctx context.Context, executor *peer.Peer) {
	ctx, cancel := context.WithTimeout(ctx, packGrace)
	defer cancel()
	executor.Await(ctx)
}

// tryToRetire first takes in any result that the job still has, since that goes with it.
func (l *lease) tryToRetire(executor *peer.Peer) error {
	if r := l.current(); r.Begun && r.Error != nil {
		awaitJob(l.delegator.ctx, executor)
	}
	ctx, cancel := context.WithTimeout(l.delegator.ctx, retireLimit)
	defer cancel()
	retire := executor.Retire
	if l.current().Recoverable {
		_, err := executor.Probe(ctx) // reclaim would keep the owner from an undo while it waits
		if err == nil {
			err = cmp.Or(l.reclaim(l.delegator.ctx), l.accountForReclaimed())
		}
		if was, gone := l.current().Error, peer.ErrVolumeDeleted; errors.Is(err, gone) && !strings.Contains(was.Message, gone.Error()) {
			l.warn(l.amend(func(r *record) { r.Error = protocol.Errorf(was.Code, "%s; %v since", was.Message, gone) }))
		}
		if errors.Is(err, peer.ErrGone) {
			retire = executor.Remove // a result that turns up late must not be dismissed unseen
		} else if err != nil && protocol.CodeOf(err) != protocol.NotFound {
			return err
		}
	}
	if r := l.current(); r.Begun && r.Error != nil {
		path, err := l.salvage(executor)
		if path != "" {
			err = l.amend(func(r *record) { r.Error = salvaged(r.Error, path) })
		}
		if err != nil {
			return err
		}
	}
	ctx, cancel = context.WithTimeout(l.delegator.ctx, retireLimit)
	defer cancel()
	if l.current().Job.Placed {
		if err := retire(ctx); err != nil {
			return err
		}
	}
	return l.amend(func(r *record) { r.Job, r.Recoverable, r.Peer = r.Job.Retired(), false, nil })
}
