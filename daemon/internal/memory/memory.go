// Package memory returns what a daemon's work has left behind to the system.
//
// The runtime collects as the heap grows, so a process that has gone quiet keeps
// the caches and buffers of its last leases for minutes. The heap is the whole
// process's, and so is the count of its users. Only a process that is ours calls
// Return: a program that embeds a role has no collections forced on it.
package memory

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// settle lets a lease's last goroutines end, and keeps short requests from costing a collection each.
	settle = time.Second
	// slack is how much may be allocated before a collection is worth its time.
	slack = 1 << 20
)

var (
	users  atomic.Int64
	unused = make(chan struct{}, 1)
)

// Use holds Return off until done is called, so that no work is slowed by it.
func Use() (done func()) {
	users.Add(1)
	return func() {
		if users.Add(-1) == 0 {
			select {
			case unused <- struct{}{}:
			default:
			}
		}
	}
}

// Return frees memory now and after each last use, until ctx ends. In between it sets no timer.
func Return(ctx context.Context) {
	for collectedAt := uint64(0); ; {
		select {
		case <-time.After(settle):
		case <-ctx.Done():
			return
		}
		if users.Load() == 0 && allocated()-collectedAt > slack {
			debug.FreeOSMemory() // what is in a sync.Pool, such as go-fuse's buffers, survives one collection
			debug.FreeOSMemory()
			collectedAt = allocated()
		}
		select {
		case <-unused:
		case <-ctx.Done():
			return
		}
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
