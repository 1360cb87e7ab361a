package executor

import (
	"cmp"
	"context"

	"github.com/awcp-mount/awcp-mount/daemon/internal/eventlog"
	"github.com/awcp-mount/awcp-mount/fusefs"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// admit answers an invitation. If it accepts, a job is waiting for START.
func (e *Executor) admit(invite *protocol.Invite) (*protocol.Accept, error) {
	if asked := invite.Requirements.Transport; asked != protocol.Mount {
		return nil, protocol.Errorf(protocol.Declined, "this executor has no transport %.20q", asked)
	}
	if err := fusefs.Check(); err != nil {
		return nil, protocol.Errorf(protocol.DepMissing, "the executor cannot mount: %v", err)
	}
	longest := protocol.Millis(maxRetention.Milliseconds())
	mount := newMountTransport()
	j := &job{
		executor: e, invite: invite, transport: mount, starts: make(chan *protocol.Start, 1),
		record: record{
			ID: invite.DelegationID, State: protocol.TaskPending,
			Resources: invite.Environment.Resources, Retention: min(cmp.Or(invite.Retention, longest), longest),
		},
	}
	accept := &protocol.Accept{
		Header: protocol.NewHeader(protocol.TypeAccept, invite.DelegationID), Retention: j.record.Retention,
		WorkDir: protocol.WorkDir{Path: j.root()}, Transport: protocol.Mount, PublicKey: mount.key.Public,
		Constraints: &protocol.Constraints{
			AccessMode: invite.Lease.AccessMode, MaxTTL: invite.Lease.TTL,
			Sandbox: &protocol.SandboxProfile{AllowNetwork: true, AllowExec: true},
		},
	}
	return accept, e.enrol(j)
}

func (e *Executor) enrol(j *job) (err error) {
	id := j.record.ID
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.ctx.Err() != nil:
		return protocol.Errorf(protocol.Declined, "the executor is stopping").WithHint("try again once it is back")
	case e.jobs[id] != nil:
		return protocol.Errorf(protocol.Declined, "the delegation %s exists already", id).WithHint("use a new id")
	}
	if j.events, err = eventlog.Open(e.eventsPath(id)); err != nil {
		return err
	}
	j.ctx, j.stop = context.WithCancelCause(e.ctx)
	e.jobs[id] = j
	e.workers.Go(j.run)
	return nil
}
