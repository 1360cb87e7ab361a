package local

import (
	"context"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// whileCopying shows how far a review's copy has come, and lets a signal cut it short, until done is called.
func whileCopying(daemon *client.Client, request protocol.ShareRequest, interrupt func()) (done func()) {
	ctx, release := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	disarm := context.AfterFunc(ctx, interrupt)
	var copied atomic.Pointer[float64]
	copied.Store(new(0.0))
	follow := func() {
		// A share tells its id only once it is served. Taking another for it would merely draw the wrong bar.
		lease, err := daemon.Get(ctx, "last")
		if err != nil || lease.State.Final() || lease.PeerURL != "" || lease.Task.Description != request.Description {
			return
		}
		_, _ = daemon.Wait(ctx, lease.ID, func(event protocol.Event) {
			if event.Progress != nil {
				copied.Store(event.Progress)
			}
		})
	}
	var follower sync.WaitGroup
	var begun sync.Once
	stop := display.Working("copying for the review", func() float64 {
		begun.Do(func() { follower.Go(follow) })
		return *copied.Load()
	})
	return func() {
		stop()
		disarm()
		release()
		follower.Wait()
	}
}
