package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/bridge"
	"github.com/awcp-mount/awcp-mount/daemon/internal/recipe"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	// A scheduler is asked about a waiting job after a pause that grows with the wait, within these bounds.
	shortestPoll = 500 * time.Millisecond
	longestPoll  = 15 * time.Second
	// firstDials is how often a job that has just begun is tried. It may have waited for hours.
	firstDials = 3
)

// A Launch is told how the start of a job goes.
type Launch struct {
	// Terminal is as in protocol.Caller.
	Terminal string
	// Placing is called before anything is put on the peer, and must store Job.Placed, Job.Submitted and Job.Host.
	Placing func(submitted protocol.Time, host string) error
	// Unplaced takes that back, if the scheduler's commands are missing. Nothing could remove a job then.
	Unplaced func()
	// Waiting is called with the scheduler's reason whenever that changes, and Tell with anything else for the owner.
	Waiting, Tell func(string)
}

// Launch returns once the executor of a Peer that came from Streams is ready. It takes up a job that an earlier process has placed.
func (p *Peer) Launch(ctx context.Context, l Launch) error {
	s, how := p.site, login{l.Terminal, l.Tell}
	var err error
	if !s.scheduled() {
		var session *bridge.Session
		if session, err = s.session(ctx, how); err == nil {
			s.job.Host = cmp.Or(s.job.Host, session.Host())
		}
	} else if !s.job.Placed { // one that is queued keeps its place while the scheduler is out of reach
		_, err = s.machine(ctx, how)
	}
	if err != nil {
		return p.explain(err)
	}
	if s.job.Submitted.IsZero() {
		s.job.Submitted = protocol.Now()
	}
	if err := l.Placing(s.job.Submitted, s.job.Host); err != nil {
		return err
	}
	if s.scheduled() {
		if err := s.submit(ctx, l.Waiting); err != nil {
			if protocol.CodeOf(err) == protocol.DepMissing && !s.job.Placed {
				l.Unplaced()
			}
			return s.notStarted(ctx, err)
		}
	}
	conn, said, err := s.dial(ctx, login{tell: l.Tell}, s.hello())
	for try := 1; try < firstDials && s.scheduled() && mayPass(err); try++ {
		conn, said, err = s.dial(ctx, login{tell: l.Tell}, s.hello())
	}
	if errors.Is(err, ErrGone) {
		return s.notStarted(ctx, err)
	} else if err != nil {
		return p.explain(err)
	}
	s.launched.Store(true)
	if s.place.OnlyJobConfines {
		l.Tell("the job is the task's only sandbox, as the peer's URL says: " +
			"the task runs commands without asking, and can read, write and reach all that the job can, including any key that you send")
	} else if s.job.Program.Sandbox.NoSandbox {
		l.Tell("the task has no sandbox: it can read, write and reach all that your account there can")
	}
	for line := range strings.Lines(said) {
		l.Tell(strings.TrimSpace(line))
	}
	return conn.Close()
}

// mayPass reports a failure to reach an executor, as against its refusal.
func mayPass(err error) bool {
	return errors.Is(err, bridge.ErrLost) || protocol.CodeOf(err) == protocol.TransportError
}

func (s *site) notStarted(ctx context.Context, err error) error {
	failure := protocol.Errorf(protocol.SetupFailed, "the job on %s did not start: %v", s.job.URL, err)
	if s.tooLong(err.Error()) {
		failure = failure.WithHint(fmt.Sprintf("no job of %v may run there; give a shorter --ttl", s.job.TTL.Duration()))
	}
	return cmp.Or(context.Cause(ctx), error(failure))
}

func (s *site) tooLong(said string) bool {
	return s.place.TooLong != nil && s.place.TooLong.MatchString(said)
}

// submit returns once the job is running.
func (s *site) submit(ctx context.Context, waiting func(string)) error {
	// An earlier process may have stopped before it had submitted the job, or have slept through all of it.
	unsure, canShorten := s.job.Placed, len(s.place.Extend) > 0
	if !unsure {
		if err := s.start(ctx); err != nil {
			return err
		}
	}
	for began, told := time.Now(), ""; ; {
		state, err := s.state(ctx, min(max(time.Since(began)/4, shortestPoll), longestPoll))
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			state.reason = "the scheduler cannot be asked: " + err.Error()
		case state.found != nil:
			s.begun.Store(&state)
			return s.startClock(ctx, state)
		case unsure && state.text == "":
			if unsure, err = false, s.start(ctx); err != nil {
				return err
			}
			continue
		case state.reason == "":
			return s.refusal(ctx, state)
		case s.tooLong(state.reason) && canShorten:
			if _, err := s.run(ctx, s.place.Extend, "", state.waiting.With(s.withoutMargin())); err != nil {
				return fmt.Errorf("%s, and %w", state.reason, err)
			}
			unsure, canShorten = false, false
			continue
		case s.tooLong(state.reason):
			return errors.New(state.reason)
		default:
			unsure = false
		}
		if state.reason != told {
			told = state.reason
			waiting(told)
		}
	}
}

// start is not cut short, since a submission could then arrive after the job's removal.
func (s *site) start(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	_, err := s.run(context.WithoutCancel(ctx), s.place.Start, s.place.Input, nil)
	if err != nil && s.tooLong(err.Error()) {
		_, err = s.run(context.WithoutCancel(ctx), s.place.Start, s.place.Input, s.withoutMargin())
	}
	return err
}

// withoutMargin is a time limit of just the lease's length. The default lease is as long as many queues allow.
func (s *site) withoutMargin() recipe.Values { return s.timeLimit(s.job.TTL.Duration() - jobMargin) }

// startClock takes from a running job's limit what was left of its time to wait, if the scheduler counts that.
func (s *site) startClock(ctx context.Context, state jobState) error {
	if s.job.Since = protocol.Now(); !slices.Contains(recipe.Mentioned(s.place.Extend...), recipe.Deadline) {
		return nil
	}
	_, err := s.run(ctx, s.place.Extend, "", state.found)
	return err
}

// extend gives a job the time for a lease that ends later.
func (s *site) extend(ctx context.Context, lease protocol.Lease) error {
	length := lease.ExpiresAt.Sub(s.job.Since.Time)
	if !s.scheduled() || wholeMinutes(length) <= wholeMinutes(s.job.TTL.Duration()) {
		return nil
	}
	state, err := s.running(ctx)
	if len(s.place.Extend) == 0 {
		err = errors.New("its recipe has no way to")
	} else if err == nil {
		_, err = s.run(ctx, s.place.Extend, "", state.found.With(s.timeLimit(length)))
	}
	if err != nil {
		return protocol.Errorf(protocol.Declined, "the job's time limit cannot be raised: %v", err).WithHint("go on with --continue, and a longer --ttl")
	}
	return nil
}

// Fate returns what the scheduler says of a job that is no longer running, and is otherwise empty.
func (p *Peer) Fate(ctx context.Context) string {
	if p.site == nil || !p.site.scheduled() {
		return ""
	}
	const prefix = "the job is no longer running: "
	if fate := p.site.own.ending.firstFate(); fate != "" {
		return prefix + fate
	}
	if state, err := p.site.state(ctx, gatherTime); err == nil && state.found == nil {
		return prefix + p.site.account(ctx, state)
	}
	return ""
}

// Retire has a job's executor stop its task, forget it and leave. It then removes the job, and any volume.
func (p *Peer) Retire(ctx context.Context) error {
	s := p.site
	if !s.scheduled() {
		return s.dismiss(ctx)
	}
	s.own.ending.remove()
	if !s.job.Since.IsZero() {
		brief, cancel := context.WithTimeout(ctx, requestLimit)
		defer cancel()
		_ = s.dismiss(brief) // the scheduler's signal has the same effect, only later
	}
	if err := p.Remove(ctx); err != nil || !s.hasVolume() {
		return err
	}
	_, err := s.run(ctx, s.place.Release, "", nil)
	return err
}

// Remove takes a job from its scheduler, and leaves any result of it where it is.
func (p *Peer) Remove(ctx context.Context) error {
	_, err := p.site.run(ctx, p.site.place.Stop, "", nil)
	return err
}

func (s *site) dismiss(ctx context.Context) error {
	hello := s.hello()
	hello.Dismiss = true
	conn, err := s.reach(ctx, hello)
	if err != nil {
		return err
	}
	return conn.Close()
}
