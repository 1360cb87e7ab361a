package export

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/gate"
	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/session"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// maxSessions bounds the mounts of one lease. Each costs a watcher.
const maxSessions = 32

var errDeparted = errors.New("the mount has said goodbye")

type sessionKey struct {
	resource string
	id       wire.SessionID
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
		delete(e.absent, key)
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
