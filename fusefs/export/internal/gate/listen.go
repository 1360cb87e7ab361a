package gate

import "github.com/awcp-mount/awcp-mount/fusefs/internal/wire"

// A Listener is told of each path that another origin has changed, and whether its content was. It must not call the gate.
type Listener func(path string, written bool)

// Listen sets a session's Listener, or removes it if that is nil.
func (g *Gate) Listen(origin wire.SessionID, listener Listener) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.listeners[origin] = listener; listener == nil {
		delete(g.listeners, origin)
	}
}

func (g *Gate) tellListeners(origin wire.SessionID, m *mutation) {
	for id, listener := range g.listeners {
		if id == origin {
			continue
		}
		if path := m.path(); path != "" {
			listener(path, m.Open != nil)
		}
		if m.NewName.Dir != nil {
			listener(m.NewName.Path(), false)
		}
	}
}
