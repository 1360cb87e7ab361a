package executor

import (
	"context"

	"github.com/awcp-mount/awcp-mount/daemon/internal/taskdir"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// openPost holds the lock, so that no renewal is missed. A delegator that does not listen would never answer a call.
func (j *job) openPost(task *Task, files transport, listens bool) (err error) {
	host := taskdir.Host{Settle: files.settle, Links: files.carriers(), Send: func(call protocol.Call) { j.emit(protocol.Event{Type: protocol.EventCall, Call: &call}) }}
	if !listens {
		host.Settle = func(context.Context) error {
			return protocol.Errorf(protocol.Declined, "this task's delegator takes no questions or checkpoints")
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	terms := taskdir.Terms{ID: task.ID, Resources: task.Resources, Grants: task.Grants, Frozen: task.Frozen, Expiry: j.deadline}
	if j.post, err = taskdir.Open(task.Root, terms, host); err != nil {
		return protocol.ErrorOf(err, protocol.SetupFailed)
	}
	task.Call, task.OnPause, task.OnDial, task.Observe, task.Place = j.post.Call, j.post.OnPause, j.post.OnDial, j.post.Observe, j.post.Place
	return nil
}

func (j *job) closePost() {
	j.post.Close()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.post = nil
}

func (j *job) obey(order protocol.Order) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.post == nil {
		return protocol.Errorf(protocol.Declined, "the task is not running")
	}
	j.post.Obey(order)
	return nil
}
