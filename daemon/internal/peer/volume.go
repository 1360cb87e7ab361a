package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/recipe"
	"github.com/awcp-mount/awcp-mount/mux/backoff"
)

// A job with a volume leaves its executor's folder there, however it ends. The same job is then submitted
// again. Its executor takes up that folder as it would after a kill: it runs no task, and hands over the work.
const (
	// handOverTime is such a job's time limit.
	handOverTime = time.Hour
	// maxRestarts is how often one Peer submits it.
	maxRestarts = 3
)

var (
	// ErrRestarting reports that such a job is on its way.
	ErrRestarting = errors.New("the job has ended, and another is to hand over its work")
	// ErrStranded reports that those keep ending too.
	ErrStranded = errors.New("the job has ended, and so have those that were to hand over its work")
	// ErrVolumeDeleted is part of an ErrGone, for a job whose work nothing can hand over.
	ErrVolumeDeleted = errors.New("its volume has been deleted")
)

// An ending is shared by all of a job's sites.
type ending struct {
	mu sync.Mutex // held while the job is being stopped or submitted again
	// removing keeps it from being submitted again.
	removing bool
	// fate is how the job that ran the task has ended.
	fate string
}

func (e *ending) remove() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.removing = true
}

func (e *ending) firstFate() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.fate
}

func (s *site) hasVolume() bool { return s.scheduled() && len(s.place.Release) > 0 }

// MayHaveVolume is also true if the job's recipe cannot be read.
func (j Job) MayHaveVolume(home string) bool {
	place, err := recipe.Parse(home, j.URL)
	return err != nil || len(place.Release) > 0
}

// reachable is like running, but takes the next step towards a job that hands over an ended one's work.
// Each step follows from the scheduler's word alone, so a later process goes on where this one stops.
func (s *site) reachable(ctx context.Context) (jobState, error) {
	if !s.hasVolume() || !s.launched.Load() {
		return s.running(ctx)
	}
	state, err := s.state(ctx, gatherTime)
	if err != nil || state.found != nil {
		return state, err
	}
	end := &s.own.ending
	end.mu.Lock()
	defer end.mu.Unlock()
	if end.removing {
		return state, s.refusal(ctx, state)
	}
	if len(s.place.Kept) > 0 { // Start would make an empty one
		kept, err := s.run(ctx, s.place.Kept, "", nil)
		if err != nil || inOneLine(kept) == "" {
			return state, cmp.Or(err, fmt.Errorf("%w, and %w", ErrGone, ErrVolumeDeleted))
		}
	}
	if state.reason != "" {
		return state, fmt.Errorf("%w; that is waiting: %s", ErrRestarting, state.reason)
	}
	account := s.account(ctx, state)
	end.fate = cmp.Or(end.fate, account)
	if state.text != "" { // two must never use the volume at once
		_, err := s.run(ctx, s.place.Stop, "", nil)
		return state, cmp.Or(err, fmt.Errorf("%w once it has gone: %s", ErrRestarting, account))
	}
	if s.restarts >= maxRestarts {
		return state, fmt.Errorf("%w (%s)", ErrStranded, end.fate)
	}
	// As in start, it is not cut short.
	if _, err := s.run(context.WithoutCancel(ctx), s.place.Start, s.place.Input, s.timeLimit(handOverTime)); err != nil {
		return state, err
	}
	s.restarts++
	return state, ErrRestarting
}

// Await returns once no job is on its way to hand over an ended one's work, or ctx has ended.
func (p *Peer) Await(ctx context.Context) {
	for retry := new(backoff.Backoff); p.site != nil && p.site.hasVolume(); {
		if _, err := p.site.session(ctx, login{}); !errors.Is(err, ErrRestarting) || !retry.Wait(ctx) {
			return
		}
	}
}
