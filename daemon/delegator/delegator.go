// Package delegator is the side of AWCP that lends directories.
//
// A Delegator keeps its leases in a directory. When it is closed or killed they
// stay open but unserved, and the next Delegator on that directory resumes them.
//
// It runs git, so it takes any folder that it has lent out of the process's PATH.
package delegator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/home"
	"github.com/awcp-mount/awcp-mount/daemon/internal/peer"
	"github.com/awcp-mount/awcp-mount/daemon/internal/store"
	"github.com/awcp-mount/awcp-mount/daemon/internal/taskdir"
	"github.com/awcp-mount/awcp-mount/daemon/internal/trust"
	"github.com/awcp-mount/awcp-mount/daemon/internal/workspace"
	"github.com/awcp-mount/awcp-mount/protocol"
	"github.com/awcp-mount/awcp-mount/sshca"
)

const (
	sweepEvery = time.Minute
	eventsFile = "events.jsonl" // in a lease's folder
)

// ErrClosed reports a call that was cut short because the Delegator was closed.
var ErrClosed = errors.New("the delegator is stopping")

// Config describes a Delegator.
type Config struct {
	// Home holds the CA key and the leases. It is never lent, and serves one Delegator at a time.
	Home string
	// MaxWatches is as for export.Config.
	MaxWatches int
	// Retention is how long a lease is kept after it has ended, unless it has a pending snapshot or a volume. It defaults to 7 days.
	Retention time.Duration
	// Admit, if set, is asked about each lease before anything is lent. An error
	// that is no *protocol.Error is reported as DECLINED.
	Admit func(ctx context.Context, proposed protocol.Delegation) error
}

// A Delegator is safe for concurrent use. Where a method takes an id, it also
// takes a unique prefix of one, a lease's name, or "last".
type Delegator struct {
	config     Config
	ca         *sshca.CA
	cacheToken string
	records    *store.Store[record]
	ledger     *trust.Ledger
	meters     meters
	settled    settledRequests
	streams    *peer.Streams
	retiring   atomic.Int32 // counts the jobs whose removal is worth staying for

	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup

	pairing sync.Mutex
	naming  sync.Mutex // held from the check of a new lease's name until it is in the index

	mu     sync.Mutex
	leases []*entry // oldest first
}

// Open returns a Delegator, which has resumed the leases that were open in its home.
func Open(config Config) (*Delegator, error) {
	var err error
	if config.Home, err = home.Resolve(config.Home); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(config.Home, 0o700); err != nil {
		return nil, err
	}
	config.Retention = cmp.Or(config.Retention, 7*24*time.Hour)
	d := &Delegator{config: config, streams: peer.NewStreams(config.Home)}
	d.meters = newMeters(d)
	if d.records, err = store.Open[record](filepath.Join(config.Home, "leases.db")); err != nil {
		return nil, err
	}
	if d.ledger, err = trust.Open(filepath.Join(config.Home, "trust.db")); err != nil {
		return nil, errors.Join(err, d.records.Close())
	}
	d.ctx, d.stop = context.WithCancelCause(context.Background())
	if d.ca, err = sshca.Open(filepath.Join(config.Home, "ca.key")); err == nil {
		d.cacheToken, err = home.Token(config.Home, home.CacheToken)
	}
	if err == nil {
		err = d.resume()
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.workers.Go(d.sweep)
	return d, nil
}

// Close stops serving the open leases, without ending them.
func (d *Delegator) Close() error {
	d.mu.Lock()
	d.stop(ErrClosed)
	d.mu.Unlock()
	d.workers.Wait()
	d.streams.Close()
	return errors.Join(d.ledger.Close(), d.records.Close())
}

func (d *Delegator) leaseDir(id string) string { return filepath.Join(d.config.Home, "leases", id) }

func (d *Delegator) resume() error {
	records, err := d.records.All()
	if err != nil {
		return err
	}
	slices.SortFunc(records, func(a, b *record) int { return a.CreatedAt.Compare(b.CreatedAt.Time) })
	var lent []protocol.Resource
	for _, r := range records {
		lent = append(lent, r.Environment.Resources...)
	}
	runNothingFrom(lent)
	for _, r := range records {
		// Even if it cannot be resumed, its job must be asked for its work before it is removed.
		r.Begun = r.Begun || (r.Job != nil && r.State == protocol.StateStarted)
		if r.State.Final() {
			l := d.endedLease(r)
			d.mu.Lock()
			d.index(l)
			d.mu.Unlock()
			l.warn(l.workspace.Recover())
			l.tellAncestors()
			if r.Job != nil && r.Job.Token != "" {
				l.retireJob()
			}
			if r.Route != nil {
				d.workers.Go(func() {
					l.settling.Lock()
					defer l.settling.Unlock()
					l.release(false)
				})
			}
		} else if l, err := d.enrol(*r, (*lease).resume); err != nil {
			return fmt.Errorf("resume the lease %s: %w", r.ID, err)
		} else if r.Peer == nil && l.workspace.HalfForked() {
			<-l.done // it fails at once, and its holder's next try needs its name
		}
	}
	return nil
}

// work runs do, and keeps Close waiting until it returns.
func (d *Delegator) work(do func() error) error {
	d.mu.Lock()
	if d.ctx.Err() != nil {
		d.mu.Unlock()
		return ErrClosed
	}
	d.workers.Add(1)
	d.mu.Unlock()
	defer d.workers.Done()
	return do()
}

// sweep removes the leases that ended longer ago than their retention, and what their forks have left.
func (d *Delegator) sweep() {
	for {
		var old []*record
		d.mu.Lock()
		d.leases = slices.DeleteFunc(d.leases, func(e *entry) bool {
			if !e.overdue() {
				return false
			}
			r, err := d.read(e)
			if err != nil || r.Pending() || d.holdsVolume(r) {
				return false
			}
			old = append(old, r)
			return true
		})
		d.mu.Unlock()
		for _, r := range old {
			id := r.ID
			d.endedLease(r).release(true)
			if err := errors.Join(taskdir.Remove(d.leaseDir(id)), d.records.Delete(id)); err != nil {
				slog.Warn("an old lease could not be removed", "id", id, "error", err)
			}
		}
		if err := workspace.CleanBases(d.ctx, d.config.Home, d.config.Retention); err != nil && d.ctx.Err() == nil {
			slog.Warn("the base of some forks could not be cleaned", "error", err)
		}
		select {
		case <-time.After(sweepEvery):
		case <-d.ctx.Done():
			return
		}
	}
}

// Get returns one lease.
func (d *Delegator) Get(id string) (protocol.Delegation, error) {
	l, err := d.find(id)
	if err != nil {
		return protocol.Delegation{}, err
	}
	return l.shown(), nil
}

// Wait returns a lease once it has ended or is idle. Until then it passes observe,
// unless that is nil, each of the task's events from the first of its present round.
func (d *Delegator) Wait(ctx context.Context, id string, observe func(protocol.Event)) (protocol.Delegation, error) {
	l, err := d.find(id)
	if err != nil {
		return protocol.Delegation{}, err
	}
	if observe == nil {
		if l.untilIdle(ctx) {
			return l.shown(), nil
		}
		return l.wait(ctx)
	}
	err = l.follow(ctx, 0, func(event protocol.Event) error {
		observe(event)
		return nil
	})
	return l.shown(), err
}

// Cancel stops a lease's task, lets it deliver what it had written, cuts its
// access, and returns the lease as it ended. An idle lease has no task to stop, and completes.
func (d *Delegator) Cancel(ctx context.Context, id string) (protocol.Delegation, error) {
	return d.end(ctx, id, protocol.Outcome{Error: protocol.Errorf(protocol.Cancelled, "the owner cancelled the lease")})
}

func (d *Delegator) end(ctx context.Context, id string, outcome protocol.Outcome) (protocol.Delegation, error) {
	l, err := d.find(id)
	if err != nil {
		return protocol.Delegation{}, err
	}
	if r := l.current(); r.State.Final() {
		return r.Delegation, protocol.Errorf(protocol.InvalidRequest, "the lease %s has ended already, as %s", r.ID, r.State)
	}
	l.end(outcome)
	return l.wait(ctx)
}
