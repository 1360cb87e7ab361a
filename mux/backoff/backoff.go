// Package backoff spaces out attempts that keep failing.
package backoff

import (
	"context"
	"time"
)

const (
	shortest = 20 * time.Millisecond
	longest  = time.Second
	// A connection that ends sooner than this counts as a failed attempt.
	steadyAfter = 100 * time.Millisecond
)

// A Backoff doubles its pause each time. The zero value starts with the shortest.
type Backoff struct{ pause time.Duration }

// Wait returns false if ctx ends first.
func (b *Backoff) Wait(ctx context.Context) bool {
	b.pause = min(max(2*b.pause, shortest), longest)
	select {
	case <-time.After(b.pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// Hold runs use, which lasts as long as a connection does. If that was steady, Hold starts the pauses afresh and returns true.
func (b *Backoff) Hold(use func()) (steady bool) {
	began := time.Now()
	use()
	if steady = time.Since(began) > steadyAfter; steady {
		b.pause = 0
	}
	return steady
}
