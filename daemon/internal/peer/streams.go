package peer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/bridge"
)

const (
	// linger keeps a stream for the next call, which then needs no login.
	linger = 2 * time.Second
	// The pause after a failed login doubles, so that a server does not take us for an intruder.
	shortestPause = 100 * time.Millisecond
	longestPause  = 10 * time.Second
)

// Streams holds a delegator's streams to bridges. All its leases on one machine share a stream, and so a login.
type Streams struct {
	local   bridge.Local
	workers sync.WaitGroup

	mu    sync.Mutex
	lines map[string]*line
	// surveys are those that have yet to be run.
	surveys map[string]*survey
}

// NewStreams returns Streams, which must be closed after every Peer that came from them.
func NewStreams(home string) *Streams {
	return &Streams{local: bridge.Local{Home: home}, lines: map[string]*line{}, surveys: map[string]*survey{}}
}

// A line is one stream after another to the same place. The Streams' mu guards it, but for ending.
type line struct {
	key    string
	users  int
	unused *time.Timer
	latest *attempt
	pause  time.Duration
	ending ending
}

// An attempt is one opening of a stream.
type attempt struct {
	// terminal is where it may ask for a password.
	terminal string
	cancel   context.CancelFunc
	done     chan struct{}
	// These are set once it is done.
	session *bridge.Session
	err     error
	retryAt time.Time
}

func (a *attempt) finished() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// use returns the line with that key, which must be released.
func (s *Streams) use(key string) *line {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lines[key] == nil {
		s.lines[key] = &line{key: key}
	}
	s.lines[key].users++
	return s.lines[key]
}

func (s *Streams) release(l *line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.users--; l.users > 0 {
		return
	}
	if l.unused != nil {
		l.unused.Stop()
	}
	if l.latest == nil || !l.latest.finished() {
		s.drop(l)
		return
	}
	l.unused = time.AfterFunc(linger, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if l.users == 0 && s.lines[l.key] == l {
			s.drop(l)
		}
	})
}

// drop is called with mu held.
func (s *Streams) drop(l *line) {
	delete(s.lines, l.key)
	s.discard(l.latest)
}

func (s *Streams) discard(a *attempt) {
	if a == nil {
		return
	}
	a.cancel()
	s.workers.Go(func() {
		if <-a.done; a.session != nil {
			a.session.Close()
		}
	})
}

// session returns a line's stream, and opens it if need be. That goes on when ctx ends, as a login can outlast a caller's
// patience, unless it has the caller's terminal. Where nobody is there to be told, a recent failure stands for the next.
func (s *Streams) session(ctx context.Context, l *line, how login, open func(context.Context) (bridge.Stream, error)) (*bridge.Session, error) {
	s.mu.Lock()
	a, eager := l.latest, how.tell != nil
	own := a == nil || (a.finished() && (a.session == nil || a.session.Ended()) && (eager || time.Now().After(a.retryAt)))
	if own {
		s.discard(a)
		a = s.begin(l, how.terminal, open)
	}
	s.mu.Unlock()
	select {
	case <-a.done:
	case <-ctx.Done():
		if own && a.terminal != "" { // what is typed next must not be taken for a password
			a.cancel()
			<-a.done
		}
		return nil, context.Cause(ctx)
	}
	// Another's login may have been given up, or have failed for want of a terminal.
	if !own && eager && a.err != nil && (errors.Is(a.err, context.Canceled) || (how.terminal != "" && a.terminal == "")) {
		return s.session(ctx, l, how, open)
	}
	return a.session, a.err
}

// begin is called with mu held.
func (s *Streams) begin(l *line, terminal string, open func(context.Context) (bridge.Stream, error)) *attempt {
	ctx, cancel := context.WithCancel(context.Background())
	a := &attempt{terminal: terminal, cancel: cancel, done: make(chan struct{})}
	l.latest = a
	s.workers.Go(func() {
		stream, err := open(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		if a.err = err; err == nil {
			a.session, l.pause = bridge.NewSession(stream), 0
		} else {
			l.pause = min(max(2*l.pause, shortestPause), longestPause)
		}
		a.retryAt = time.Now().Add(l.pause)
		close(a.done)
	})
	return a
}

// Close ends the streams.
func (s *Streams) Close() {
	s.mu.Lock()
	for _, l := range s.lines {
		s.drop(l)
	}
	s.mu.Unlock()
	s.workers.Wait()
}
