package share

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// showCopying shows how far a review's copy has come, until done is called.
func (s *Share) showCopying(ctx context.Context, description string) (done func()) {
	ctx, release := context.WithCancel(ctx)
	var copied atomic.Pointer[float64]
	copied.Store(new(0.0))
	follow := func() {
		// A share tells its id only once it is served. Taking another for it would merely draw the wrong bar.
		lease, err := s.daemon.In().Get(ctx, protocol.Last)
		if err != nil || lease.State.Final() || lease.PeerURL != "" || lease.Task.Description != description {
			return
		}
		_, _ = s.daemon.Wait(ctx, lease.ID, func(event protocol.Event) {
			if event.Progress != nil {
				copied.Store(event.Progress)
			}
		})
	}
	var follower sync.WaitGroup
	var begun sync.Once
	stop := s.display.Working("copying for the review", func() float64 {
		begun.Do(func() { follower.Go(follow) })
		return *copied.Load()
	})
	return func() {
		stop()
		release()
		follower.Wait()
	}
}
