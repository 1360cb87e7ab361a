package replica

import "time"

const (
	minWindow   = 256 << 10
	firstWindow = 512 << 10
	maxWindow   = 16 << 20

	// minQueueing is the delay that prefetch may always add to the link's own.
	minQueueing = 10 * time.Millisecond
)

// A window bounds the content in flight to what the link carries without
// delaying a read that somebody waits for. It doubles each round trip until
// fetches take longer than the quickest one did, and shrinks while they do.
type window struct {
	size     int
	inFlight int
	quickest time.Duration
}

func newWindow() window { return window{size: firstWindow, quickest: time.Hour} }

func (w *window) open() bool { return w.inFlight < w.size }

// done accounts for a fetch. took is zero if it failed.
func (w *window) done(bytes int, took time.Duration) {
	busy := 2*w.inFlight >= w.size
	if w.inFlight -= bytes; took == 0 {
		return
	}
	w.quickest = min(w.quickest, took)
	if took > w.quickest+max(w.quickest/2, minQueueing) {
		w.size = max(minWindow, w.size-bytes/2)
	} else if busy {
		w.size = min(maxWindow, w.size+bytes)
	}
}
