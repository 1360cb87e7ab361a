package executor

import (
	"context"

	"github.com/awcp-mount/awcp-mount/daemon/taskdir"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// openPost follows describe. The reference would never answer a call.
func (j *job) openPost(files transport, start *protocol.Start) (err error) {
	host := taskdir.Host{Settle: files.settle, Links: files.carriers(), Send: func(call protocol.Call) { j.emit(protocol.Event{Type: protocol.EventCall, Call: &call}) }}
	if !start.Listens {
		host.Settle = func(context.Context) error {
			return protocol.Errorf(protocol.Declined, "this task's delegator takes no questions or checkpoints")
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.post, err = j.manifest.Open(host); err != nil {
		return protocol.ErrorOf(err, protocol.SetupFailed)
	}
	return nil
}

func (j *job) obey(order protocol.Order) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.post == nil || j.manifest == nil {
		return protocol.Errorf(protocol.Declined, "the task is not running")
	}
	j.post.Obey(order)
	return nil
}
