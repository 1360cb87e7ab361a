package replica

import (
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

const backlogEvery = 250 * time.Millisecond

// reportBacklog tells the export how many ops are unacknowledged, from each signal on busy until there are none.
// An idle mount sets no timer, and a burst that is over within backlogEvery sends nothing.
func (r *Replica) reportBacklog(conn Conn, busy <-chan struct{}) {
	for told := 0; ; {
		if told == 0 {
			select {
			case <-busy:
			case <-conn.Context().Done():
				return
			}
		}
		select {
		case <-time.After(backlogEvery):
		case <-conn.Context().Done():
			return
		}
		r.mu.Lock()
		if n := r.queue.Unacked(); n != told && !r.leaving {
			conn.Request(wire.Request{Kind: wire.RequestBacklog, Seq: uint64(n)})
		}
		told = r.queue.Unacked()
		r.mu.Unlock()
	}
}
