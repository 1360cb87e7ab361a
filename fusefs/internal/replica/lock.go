package replica

import (
	"errors"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/tree"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// The source never waits for a lock, so a caller who wants to asks again at these intervals.
const (
	firstLockRetry = 2 * time.Millisecond
	lastLockRetry  = 100 * time.Millisecond
)

// A holding is what one holder has locked of one file.
type holding struct {
	opening uint64 // the open file that it last used
	ranges  []lockRange
	// lost is set once the source has freed the locks with their link. The
	// owner may have taken them since, so the file takes no writes until the holder lets go.
	lost bool
}

type lockRange struct{ start, end int64 }

type locks map[*tree.Node]map[wire.Holder]*holding

// after returns the ranges that are held once lock has been granted.
func (h *holding) after(lock *wire.Lock) []lockRange {
	var held []lockRange
	for _, r := range h.ranges {
		if r.start < lock.Start {
			held = append(held, lockRange{r.start, min(r.end, lock.Start-1)})
		}
		if r.end > lock.End {
			held = append(held, lockRange{max(r.start, lock.End+1), r.end})
		}
	}
	if lock.Kind != wire.Unlocked {
		held = append(held, lockRange{lock.Start, lock.End})
	}
	return held
}

func (l locks) lose() {
	for _, holders := range l {
		for _, h := range holders {
			h.lost = true
		}
	}
}

// guard marks an op on a locked file, so that the source refuses it if the locks are lost on its way.
func (l locks) guard(n *tree.Node, op *wire.Op) error {
	for _, h := range l[n] {
		if op.Flags |= wire.UnderLock; h.lost {
			return syscall.EIO
		}
	}
	return nil
}

// SetLock takes or gives up a lock at the source. opening is the open file that the caller used.
func (r *Replica) SetLock(caller Caller, handle, opening uint64, lock wire.Lock, wait bool) error {
	for pause := firstLockRetry; ; pause = min(2*pause, lastLockRetry) {
		contended, err := r.tryLock(caller, handle, opening, lock)
		// The kernel reports a close late, so a lock that was just closed here may be about to go.
		if !errors.Is(err, syscall.EAGAIN) || (!wait && (!contended || pause > firstLockRetry)) {
			return err
		}
		var interrupted <-chan struct{}
		if wait {
			interrupted = caller.Interrupted() // programs do time this call out with a signal
		}
		select {
		case <-time.After(pause):
		case <-interrupted:
			return syscall.EINTR
		}
	}
}

// tryLock also reports whether others in the mount hold locks on the file.
func (r *Replica) tryLock(caller Caller, handle, opening uint64, lock wire.Lock) (contended bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n, err := r.node(handle)
	if err != nil {
		return false, err
	}
	if lock.Kind == wire.Unlocked {
		r.unlock(n, lock)
		return false, nil
	}
	contended = len(r.locks[n]) > 0
	if _, err := r.askLock(caller, wire.RequestLock, n, lock, func() { r.granted(n, opening, lock) }); err != nil {
		return contended, err
	}
	_ = r.block(caller, r.config.Kernel.Freshen()) // the lock is held all the same
	return contended, nil
}

// askLock calls granted in step with the facts, so that a link that ends just after loses the lock.
func (r *Replica) askLock(caller Caller, kind wire.RequestKind, n *tree.Node, lock wire.Lock, granted func()) (*wire.Fact, error) {
	for {
		if err := r.await(caller, func() bool { return r.synced }); err != nil {
			return nil, err
		}
		if h := r.locks[n][lock.Holder]; h != nil && h.lost {
			return nil, syscall.ENOLCK
		}
		q := r.post(wire.Request{Kind: kind, File: n.ID, Lock: &lock})
		q.then = func(answer *wire.Fact) {
			if answer.Errno == "" {
				granted()
			}
		}
		// Were the caller let go, its close could come before the lock that it should free.
		if err := r.await(nil, q.over); err != nil {
			return nil, err
		}
		if q.answer != nil {
			return q.answer, q.answer.Errno.Err()
		}
	}
}

func (r *Replica) granted(n *tree.Node, opening uint64, lock wire.Lock) {
	if r.locks[n] == nil {
		r.locks[n] = map[wire.Holder]*holding{}
	}
	h := r.locks[n][lock.Holder]
	if h == nil {
		h = &holding{}
		r.locks[n][lock.Holder] = h
		// No watcher reports what the last holder wrote through a mapping.
		observer{r}.NodeChanged(n)
	}
	h.opening, h.ranges = opening, h.after(&lock)
}

func (r *Replica) unlock(n *tree.Node, lock wire.Lock) {
	h := r.locks[n][lock.Holder]
	if h == nil {
		return
	}
	if h.ranges = h.after(&lock); len(h.ranges) == 0 {
		lock.Start, lock.End = 0, wire.EndOfFile
		if delete(r.locks[n], lock.Holder); len(r.locks[n]) == 0 {
			delete(r.locks, n)
		}
	}
	if !h.lost {
		_ = r.await(nil, r.post(wire.Request{Kind: wire.RequestLock, File: n.ID, Lock: &lock}).over)
	}
}

// TestLock returns a lock that stands in the way of the given one, or nil.
func (r *Replica) TestLock(caller Caller, handle uint64, lock wire.Lock) (*wire.Lock, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n, err := r.node(handle)
	if err != nil {
		return nil, err
	}
	answer, err := r.askLock(caller, wire.RequestTestLock, n, lock, func() {})
	if err != nil {
		return nil, err
	}
	return answer.Lock, nil
}

// Unlock frees the locks on a file whose holder and last open file match.
func (r *Replica) Unlock(handle uint64, match func(holder wire.Holder, opening uint64) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.tree.ByHandle(handle)
	var holders []wire.Holder
	for holder, h := range r.locks[n] {
		if match(holder, h.opening) {
			holders = append(holders, holder)
		}
	}
	for _, holder := range holders {
		r.unlock(n, wire.Lock{Holder: holder, End: wire.EndOfFile})
	}
}
