//go:build linux

package integration

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func (w *world) becomesFresh(as func(protocol.Freshness) bool) {
	w.t.Helper()
	eventually(w.t, func() error {
		if f := w.status("last").Freshness; f == nil || !as(*f) {
			return fmt.Errorf("the freshness is %+v", f)
		}
		return nil
	})
}

func TestStatusShowsHowFreshTheViewIs(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("file"), "")
	s := w.shareAndMount(sharing{roundTrip: far})
	idle := func(f protocol.Freshness) bool {
		return f.Connected && f.RoundTrip.Duration() >= far && f.InFlight != nil && *f.InFlight == 0
	}
	w.becomesFresh(idle)
	w.start("status", "last").says(`Link +up; round trip \S+; last contact \S+ ago; 0 operations in flight`)

	writer := w.shell(s.mnt, "while :; do echo x >> file; sleep 0.005; done")
	w.becomesFresh(func(f protocol.Freshness) bool { return f.InFlight != nil && *f.InFlight > 0 })
	writer.signal(syscall.SIGTERM)
	writer.wait()
	w.becomesFresh(idle)

	s.link.BlackHole()
	s.link.Cut()
	w.becomesFresh(func(f protocol.Freshness) bool { return !f.Connected && !f.LastContact.IsZero() && f.InFlight == nil })
	w.start("status", "last").says("Link +down")
	s.link.Restore()
	s.link.Cut()
	w.becomesFresh(idle)
	s.share.stop()
	if f := w.status("last").Freshness; f != nil {
		t.Errorf("a lease that has ended has %+v", f)
	}
}
