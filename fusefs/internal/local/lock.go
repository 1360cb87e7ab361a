package local

import (
	"slices"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/replica"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/tree"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// In a strict mount the kernel passes on the locks of all files, and the source cannot keep those of local ones.

// lateClose is how long a caller that will not wait is kept, since the kernel reports a close late.
const lateClose = 5 * time.Millisecond

// A heldLock is one range. Those of one holder do not overlap.
type heldLock struct {
	wire.Lock
	opening uint64 // the open file that it was taken through
}

func (h heldLock) overlaps(lock wire.Lock) bool { return h.Start <= lock.End && lock.Start <= h.End }

// SetLock takes or gives up a lock. opening is the open file that the caller used.
func (o *Overlay) SetLock(caller replica.Caller, handle, opening uint64, lock wire.Lock, wait bool) error {
	n := o.node(handle)
	if n == nil {
		return o.Replica.SetLock(caller, handle, opening, lock, wait)
	}
	var interrupted <-chan struct{}
	var late <-chan time.Time
	if wait {
		interrupted = caller.Interrupted()
	} else {
		late = time.After(lateClose)
	}
	for {
		retry := o.tryLock(n, heldLock{lock, opening})
		if retry == nil {
			return nil
		}
		select {
		case <-retry:
		case <-late:
			return syscall.EAGAIN
		case <-interrupted:
			return syscall.EINTR
		}
	}
}

// tryLock returns nil if it has succeeded, and otherwise a channel that is closed when it is worth trying again.
func (o *Overlay) tryLock(n *tree.Node, lock heldLock) <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.conflict(n, lock.Lock) != nil {
		// flock gives up the old lock first. Two that both want to go from shared to sole would otherwise wait for ever.
		if own := func(h heldLock) bool { return h.Holder == lock.Holder }; lock.Holder.Flock && slices.ContainsFunc(o.locks[n], own) {
			o.setLocks(n, slices.DeleteFunc(o.locks[n], own))
		}
		return o.unlocked
	}
	var kept []heldLock
	for _, h := range o.locks[n] {
		if h.Holder != lock.Holder || !h.overlaps(lock.Lock) {
			kept = append(kept, h)
			continue
		}
		if before := h; h.Start < lock.Start {
			before.End = lock.Start - 1
			kept = append(kept, before)
		}
		if after := h; h.End > lock.End {
			after.Start = lock.End + 1
			kept = append(kept, after)
		}
	}
	if lock.Kind != wire.Unlocked {
		kept = append(kept, lock)
	}
	o.setLocks(n, kept)
	return nil
}

func (o *Overlay) setLocks(n *tree.Node, held []heldLock) {
	if o.locks[n] = held; len(held) == 0 {
		delete(o.locks, n)
	}
	close(o.unlocked)
	o.unlocked = make(chan struct{})
}

func (o *Overlay) conflict(n *tree.Node, lock wire.Lock) *wire.Lock {
	for _, h := range o.locks[n] {
		rival := h.Holder != lock.Holder && h.Holder.Flock == lock.Holder.Flock && h.overlaps(lock)
		if rival && lock.Kind != wire.Unlocked && (h.Kind == wire.Sole || lock.Kind == wire.Sole) {
			return &h.Lock
		}
	}
	return nil
}

// TestLock returns a lock that stands in the way of the given one, or nil.
func (o *Overlay) TestLock(caller replica.Caller, handle uint64, lock wire.Lock) (*wire.Lock, error) {
	n := o.node(handle)
	if n == nil {
		return o.Replica.TestLock(caller, handle, lock)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.conflict(n, lock), nil
}

// Unlock frees the locks on a file whose holder and open file match.
func (o *Overlay) Unlock(handle uint64, match func(holder wire.Holder, opening uint64) bool) {
	n := o.node(handle)
	if n == nil {
		o.Replica.Unlock(handle, match)
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if held := o.locks[n]; held != nil {
		o.setLocks(n, slices.DeleteFunc(held, func(h heldLock) bool { return match(h.Holder, h.opening) }))
	}
}
