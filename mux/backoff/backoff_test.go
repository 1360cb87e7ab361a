package backoff

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesGrowUntilAConnectionIsSteady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Backoff
		pauses := func(wanted ...time.Duration) {
			t.Helper()
			for _, want := range wanted {
				if began := time.Now(); !b.Wait(t.Context()) || time.Since(began) != want*time.Millisecond {
					t.Errorf("paused for %v, want %d ms", time.Since(began), want)
				}
			}
		}
		pauses(20, 40, 80)
		b.Hold(func() { time.Sleep(steadyAfter) })
		pauses(160, 320, 640, 1000, 1000)
		b.Hold(func() { time.Sleep(2 * steadyAfter) })
		pauses(20)

		ctx, cancel := context.WithCancel(t.Context())
		if cancel(); b.Wait(ctx) {
			t.Error("it outwaited its context")
		}
	})
}
