// Package expiry times leases by the wall clock.
//
// Go's timers stand still while a laptop sleeps, and would give a task that
// much more time than the owner granted.
package expiry

import (
	"context"
	"time"
)

const recheck = time.Second

// Wait returns true once deadline, which may move meanwhile, has passed, and false if ctx ends first.
func Wait(ctx context.Context, deadline func() time.Time) bool {
	for {
		left := time.Until(deadline().Round(0))
		if left <= 0 {
			return true
		}
		select {
		case <-time.After(min(left, recheck)):
		case <-ctx.Done():
			return false
		}
	}
}

// Grace returns a context that ends a while after ctx does, with the same cause.
func Grace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	later, end := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		select {
		case <-ctx.Done():
		case <-later.Done():
			return
		}
		select {
		case <-time.After(grace):
			end(context.Cause(ctx))
		case <-later.Done():
		}
	}()
	return later, func() { end(context.Canceled) }
}
