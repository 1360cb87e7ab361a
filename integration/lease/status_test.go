//go:build linux

package lease

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func becomesFresh(w *harness.World, as func(protocol.Freshness) bool) {
	w.T.Helper()
	harness.Eventually(w.T, func() error {
		if f := w.Status("last").Freshness; f == nil || !as(*f) {
			return fmt.Errorf("the freshness is %+v", f)
		}
		return nil
	})
}

func TestStatusShowsHowFreshTheViewIs(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("file"), "")
	s := w.ShareAndMount(harness.Sharing{RoundTrip: harness.Far})
	idle := func(f protocol.Freshness) bool {
		return f.Connected && f.RoundTrip.Duration() >= harness.Far && f.InFlight != nil && *f.InFlight == 0
	}
	becomesFresh(w, idle)
	w.Start("status", "last").Says(`Link +up; round trip \S+; last contact \S+ ago; 0 operations in flight`)

	writer := w.Shell(s.Mnt, "while :; do echo x >> file; sleep 0.005; done")
	becomesFresh(w, func(f protocol.Freshness) bool { return f.InFlight != nil && *f.InFlight > 0 })
	writer.Signal(syscall.SIGTERM)
	writer.Wait()
	becomesFresh(w, idle)

	s.Link.BlackHole()
	s.Link.Cut()
	becomesFresh(w, func(f protocol.Freshness) bool { return !f.Connected && !f.LastContact.IsZero() && f.InFlight == nil })
	w.Start("status", "last").Says("Link +down")
	s.Link.Restore()
	s.Link.Cut()
	becomesFresh(w, idle)
	s.Share.Stop()
	if f := w.Status("last").Freshness; f != nil {
		t.Errorf("a lease that has ended has %+v", f)
	}
}
