// Package export is the delegator's half of a mount: it serves lent directories
// over links, and lets nothing outside them be seen or changed.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/gate"
	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/grant"
	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/session"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wake"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	// maxSessions bounds the mounts of one lease. Each costs a watcher.
	maxSessions = 32

	// A live mount that has no link is back within redialWait, if it can be.
	redialWait = 2 * time.Second
	drainPoll  = 100 * time.Millisecond
	flushPoll  = 2 * time.Millisecond
	flushLimit = time.Minute
)

var (
	errClosed   = errors.New("the export is closed")
	errDeparted = errors.New("the mount has said goodbye")
)

// A Resource is a lent directory.
type Resource struct {
	Name     string
	Dir      string
	ReadOnly bool
	// Grants are from ReadGrants. The default rules hold beside them.
	Grants protocol.Grants
	// Journal, if set, witnesses every change and refusal.
	Journal witness.Journal
}

// Config describes an Export.
type Config struct {
	Resources []Resource
	// StateDir holds the intent logs. An Export opened on the StateDir of one
	// that was closed or killed carries on for the same mounts.
	StateDir string
	// MaxWatches is how many directories each mount may have watched; the rest
	// are polled. With zero, the process's mounts share half of the system's limit.
	MaxWatches int
	// MemoryDir holds what all leases must know of earlier ones. It defaults to StateDir.
	MemoryDir string
	// Notice, if set, is told what the owner should know. It must not call the Export.
	Notice func(protocol.Notice)
	// Approver decides on what the grants hold back. Without one, that is refused.
	Approver Approver
	// AsOwner lifts all grants, for an Export that no task reaches.
	AsOwner bool
	// Timer, if set, is asked by Open for what takes the duration of each op of a kind, such as "write".
	Timer func(kind string) func(time.Duration)
}

// An Export serves the resources of one lease. It is safe for concurrent use.
type Export struct {
	config Config
	gates  map[string]*gate.Gate

	ctx     context.Context
	stop    context.CancelCauseFunc
	serving sync.WaitGroup

	mu       sync.Mutex
	sessions map[sessionKey]*session.Session
	departed map[sessionKey]bool
	left     wake.Signal // raised when a mount leaves
	rescued  bool        // a mount has left without delivering everything
}

type sessionKey struct {
	resource string
	id       wire.SessionID
}

// Open prepares to serve the resources.
func Open(config Config) (*Export, error) {
	e := &Export{
		config: config, gates: map[string]*gate.Gate{},
		sessions: map[sessionKey]*session.Session{}, departed: map[sessionKey]bool{}, left: wake.New(),
	}
	e.ctx, e.stop = context.WithCancelCause(context.Background())
	for _, resource := range config.Resources {
		if err := e.openGate(resource); err != nil {
			return nil, errors.Join(err, e.Close())
		}
	}
	return e, nil
}

func (e *Export) openGate(resource Resource) error {
	if wire.CheckName(resource.Name) != nil || e.gates[resource.Name] != nil {
		return fmt.Errorf("the resource name %q is taken or is no file name", resource.Name)
	}
	state := filepath.Join(e.config.StateDir, resource.Name)
	if err := os.MkdirAll(state, 0o700); err != nil {
		return err
	}
	config := gate.Config{
		Dir: resource.Dir, LogPath: filepath.Join(state, "intents"), ReadOnly: resource.ReadOnly,
		Approver: resourceApprover{e, resource.Name}, Journal: resource.Journal, Timer: e.config.Timer,
	}
	if !e.config.AsOwner {
		config.Grant = &grant.Config{
			Grants: resource.Grants, StateDir: state, MemoryDir: cmp.Or(e.config.MemoryDir, state),
			Notice: func(kind protocol.NoticeKind, path string) {
				if e.config.Notice != nil {
					e.config.Notice(protocol.Notice{Kind: kind, Resource: resource.Name, Path: path})
				}
			},
		}
	}
	g, err := gate.Open(config)
	if err != nil {
		return err
	}
	e.gates[resource.Name] = g
	return nil
}

// Drain tells every mount that the lease is ending, and waits until they have
// sent what they hold and left, or until ctx ends. It returns an error unless
// every change made in a mount is known to have arrived.
func (e *Export) Drain(ctx context.Context) error {
	for began := time.Now(); ; {
		e.mu.Lock()
		staying, attached, rescued := len(e.sessions), false, e.rescued
		for _, s := range e.sessions {
			s.AnnounceEnd()
			attached = attached || s.Attached()
		}
		e.mu.Unlock()
		switch {
		case staying == 0 && rescued:
			return errors.New("some changes did not reach the source; the mount has saved them in its rescue folder")
		case staying == 0:
			return nil
		case ctx.Err() != nil || (!attached && time.Since(began) > redialWait):
			return errors.New("a mount did not confirm that it had sent all its changes; if it was killed its last ones may be lost, and otherwise they are in a rescue folder on its machine")
		}
		select {
		case <-e.left:
		case <-time.After(drainPoll):
		case <-ctx.Done():
		}
	}
}

// Flush waits until every mount has delivered the changes that it holds now.
func (e *Export) Flush(ctx context.Context) error {
	var waiting []func() bool
	e.mu.Lock()
	for _, s := range e.sessions {
		waiting = append(waiting, s.Flush())
	}
	e.mu.Unlock()
	for deadline := time.After(flushLimit); ; {
		if waiting = slices.DeleteFunc(waiting, func(done func() bool) bool { return done() }); len(waiting) == 0 {
			return nil
		}
		select {
		case <-time.After(flushPoll):
		case <-deadline:
			return errors.New("a mount has not delivered its changes in time")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Close cuts every link, and makes what was written durable.
func (e *Export) Close() error {
	e.mu.Lock()
	e.stop(errClosed)
	e.mu.Unlock()
	e.serving.Wait()
	for _, s := range e.sessions {
		s.Close()
	}
	var errs []error
	for _, g := range e.gates {
		_, err := g.Sync(gate.Unnumbered)
		errs = append(errs, err)
		g.Close()
	}
	return errors.Join(errs...)
}

// session returns the session that a stream names, starting it if need be.
func (e *Export) session(name wire.StreamName) (*session.Session, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := sessionKey{name.Resource, name.Session}
	if s := e.sessions[key]; s != nil {
		return s, nil
	}
	if e.departed[key] {
		return nil, errDeparted
	}
	g := e.gates[name.Resource]
	if g == nil || name.Session == gate.Unnumbered {
		return nil, fmt.Errorf("%w: no resource %q", wire.ErrMalformed, name.Resource)
	}
	if len(e.sessions) >= maxSessions+len(e.gates) && !e.evict() {
		return nil, fmt.Errorf("the lease has %d mounts already", len(e.sessions))
	}
	scratch := filepath.Join(e.config.StateDir, name.Resource, fmt.Sprintf("%x", name.Session))
	s, err := session.Open(name.Session, g, scratch, e.config.MaxWatches)
	if err == nil {
		e.sessions[key] = s
	}
	return s, err
}

// evict discards a session whose mount has no link. If that mount comes back,
// it is halted and rescues what it holds.
func (e *Export) evict() bool {
	for key, s := range e.sessions {
		if !s.Attached() {
			delete(e.sessions, key)
			s.Discard()
			return true
		}
	}
	return false
}

// dismiss discards the session of a mount that has said goodbye.
func (e *Export) dismiss(name wire.StreamName, goodbye session.Goodbye) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.rescued = e.rescued || goodbye.Rescued
	key := sessionKey{name.Resource, name.Session}
	e.departed[key] = true
	if s := e.sessions[key]; s != nil {
		delete(e.sessions, key)
		s.Discard()
	}
	e.left.Raise()
}
