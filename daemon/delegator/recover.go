package delegator

import (
	"cmp"
	"context"
	"math"

	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Recover returns a lease once it has ended or is idle. If it is then recoverable, its
// executor is first asked for the result. The lease keeps its state, and an
// archive's snapshot is staged, since the owner may have moved on.
func (d *Delegator) Recover(ctx context.Context, id string) (protocol.Delegation, error) {
	l, err := d.find(id)
	if err != nil {
		return protocol.Delegation{}, err
	}
	if l.untilIdle(ctx) {
		return l.shown(), nil
	}
	if _, err = l.wait(ctx); err == nil {
		if r := l.current(); r.Recoverable && r.Job != nil { // reclaim would keep the owner from an undo while it waits
			executor := d.streams.Peer(*r.Job)
			defer executor.Close()
			awaitJob(ctx, executor)
		}
		err = d.work(func() error { return cmp.Or(l.reclaim(ctx), l.accountForReclaimed()) })
	}
	if err != nil && d.ctx.Err() != nil {
		err = ErrClosed
	}
	return l.shown(), err
}

// reclaim lets the executor forget the result only once it is stored here.
func (l *lease) reclaim(ctx context.Context) error {
	l.settling.Lock()
	defer l.settling.Unlock()
	r := l.current()
	if !r.Recoverable {
		return nil
	}
	if r.CurrentRound > 1 && r.Pending() && len(r.ContinuedIn) > 0 { // applying that would supersede the later work too
		return r.checkNotContinued()
	}
	ctx, stop := context.WithTimeout(ctx, packGrace)
	defer stop()
	defer context.AfterFunc(l.delegator.ctx, stop)()
	x := &exchange{lease: l, peer: l.executor()}
	defer x.peer.Close()
	files := transport(&liveTransport{exchange: x})
	if r.Packed() {
		files = &packedTransport{exchange: x}
	}
	final, err := x.lastWord(ctx, files.attachments())
	if err == nil && (!r.Pending() || r.CurrentRound > 1) { // what is pending may be an earlier round's
		err = files.collect(x.offer, &final)
	}
	if err == nil {
		err = l.amend(func(r *record) { r.recovered(final) })
	}
	if err != nil {
		return err
	}
	l.warn(l.workspace.Tidy())
	l.release(false)
	ctx, cancel := context.WithTimeout(ctx, farewellLimit)
	defer cancel()
	_ = x.peer.Ack(ctx, l.id)
	return nil
}

// lastWord returns the final event of a task whose lease has ended.
func (x *exchange) lastWord(ctx context.Context, attachments httpapi.Sink) (final protocol.Event, err error) {
	_ = x.peer.Cancel(ctx, x.id) // it may never have heard; a task that has finished is left as it is
	if x.stream, err = x.peer.Events(ctx, x.id, math.MaxInt64); err != nil {
		return final, err
	}
	defer x.unsubscribe()
	x.stream.Snapshots = attachments
	if final, err = x.relay(); err != nil {
		return final, protocol.Errorf(protocol.SSEFailed, "the executor did not tell how the task ended: %v", err).WithHint("try again")
	}
	if final.Code == protocol.NotFound {
		return final, protocol.Errorf(protocol.NotFound, "the executor no longer has the result").WithHint("check what the task had done, and delegate again")
	}
	return final, nil
}

func (r *record) recovered(final protocol.Event) {
	failure := protocol.Errorf(r.Error.Code, "%s; the executor has since reported", r.Error.Message)
	if reported := final.Failure(); reported != nil {
		failure.Message, failure.Hint = failure.Message+": "+reported.Message, reported.Hint
	} else {
		failure.Message, r.Result = failure.Message+" that the task completed", cmp.Or(final.Result, &protocol.Result{})
	}
	r.Error, r.Recoverable, r.Peer, r.UpdatedAt = failure, false, nil, protocol.Now()
}

// accountForReclaimed does for a snapshot that came late what the lease's end does for any other, short of applying it.
func (l *lease) accountForReclaimed() error {
	l.settling.Lock()
	defer l.settling.Unlock()
	r := l.current()
	if !r.Packed() || !r.Staged() {
		return nil
	}
	if r.SnapshotPolicy.Mode == protocol.SnapshotDiscard {
		return l.workspace.Discard()
	}
	changes, err := l.workspace.Staged()
	if err != nil {
		return err
	}
	return l.amend(func(r *record) { r.Changes = &changes })
}
