package watch

import "sync/atomic"

// The system's limits are not for each Watcher, so all in a process count against one share of them.
var watchesTaken, instancesTaken atomic.Int64

// An allowance bounds what its holders, who have the same taken, hold between them.
type allowance struct {
	limit int
	taken *atomic.Int64
}

func (a allowance) take(n int) bool {
	for {
		taken := a.taken.Load()
		if int(taken)+n > a.limit {
			return false
		}
		if a.taken.CompareAndSwap(taken, taken+int64(n)) {
			return true
		}
	}
}

func (a allowance) giveBack(n int) { a.taken.Add(-int64(n)) }

func (a allowance) spent() bool { return int(a.taken.Load()) >= a.limit }
