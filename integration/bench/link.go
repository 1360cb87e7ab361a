package main

import (
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
)

// A link is the network between a mount and its server.
type link struct {
	name      string
	title     string
	roundTrip time.Duration
}

var loopback = link{name: "direct", title: "Loopback"}

var allLinks = []link{
	loopback,
	{name: "20ms", title: "20 ms round trip", roundTrip: 20 * time.Millisecond},
}

func (l link) String() string { return l.name }

// route returns the address that reaches server over the trial's link.
func (t *trial) route(server string) (string, error) {
	if t.link.roundTrip == 0 {
		return server, nil
	}
	proxy, err := netsim.Start(server, t.link.roundTrip)
	if err != nil {
		return "", err
	}
	t.onClose(func() error { proxy.Close(); return nil })
	return proxy.Addr(), nil
}
