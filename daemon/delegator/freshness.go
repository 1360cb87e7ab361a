package delegator

import (
	"sync"
	"time"

	"github.com/awcp-mount/awcp-mount/mux"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// contacts are the links that a server is serving.
type contacts struct {
	mu    sync.Mutex
	links map[*mux.Link]bool
	// lost is when the last that has ended was last heard.
	lost time.Time
}

func (c *contacts) add(link *mux.Link) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links == nil {
		c.links = map[*mux.Link]bool{}
	}
	c.links[link] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.links, link)
		c.lost = link.Heard()
	}
}

// latest returns the link that was last heard, or nil.
func (c *contacts) latest() (latest *mux.Link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for link := range c.links {
		if latest == nil || link.Heard().After(latest.Heard()) {
			latest = link
		}
	}
	return latest
}

// freshness gives the worst of the links, since a share may have several.
func (c *contacts) freshness() *protocol.Freshness {
	c.mu.Lock()
	defer c.mu.Unlock()
	f, heard := &protocol.Freshness{}, c.lost
	for link := range c.links {
		if !f.Connected || link.Heard().Before(heard) {
			heard = link.Heard()
		}
		f.Connected, f.RoundTrip = true, max(f.RoundTrip, protocol.Millis(link.RoundTrip().Microseconds())/1000)
	}
	f.LastContact = protocol.TimeOf(heard)
	return f
}

// shown returns the lease's record, with what is only true of this moment.
func (l *lease) shown() protocol.Delegation {
	shown := new(l.current()).Shown()
	if s := l.served.Load(); s != nil && !shown.State.Final() {
		shown.Freshness = s.contacts.freshness()
		if n, known := s.InFlight(); known && shown.Freshness.Connected {
			shown.Freshness.InFlight = &n
		}
	}
	return shown
}
