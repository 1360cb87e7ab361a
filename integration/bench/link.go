package main

import (
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
)

// A link is the network between a mount and its server.
type link struct {
	name          string
	title         string
	roundTrip     time.Duration
	bitsPerSecond int // 0 for no limit
}

var (
	loopback = link{name: "direct", title: "Loopback"}
	farLink  = link{name: "20ms", title: "20 ms round trip", roundTrip: 20 * time.Millisecond}
	thinLink = link{name: "100ms", title: "100 ms, 20 Mbit/s", roundTrip: 100 * time.Millisecond, bitsPerSecond: 20e6}

	allLinks = []link{loopback, farLink, thinLink}
)

func (l link) String() string { return l.name }

// route returns the address that reaches server over the trial's link.
func (t *trial) route(server string) (_ string, err error) {
	if t.link == loopback {
		return server, nil
	}
	if t.proxy, err = netsim.Start(server, 0); err != nil {
		return "", err
	}
	t.onClose(func() error { t.proxy.Close(); return nil })
	t.shape(t.link)
	return t.proxy.Addr(), nil
}

func (t *trial) shape(l link) { t.proxy.Shape(l.roundTrip, l.bitsPerSecond) }

// offTheClock spares a rival the link for work that is not timed. Our mount
// keeps it, because it sizes its prefetch by the delay that it has seen.
func (t *trial) offTheClock(do func() error) error {
	if t.peer.rival && t.proxy != nil {
		t.shape(loopback)
		defer t.shape(t.link)
	}
	return do()
}
