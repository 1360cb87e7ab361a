package delegator

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/bundle"
	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
	"github.com/awcp-mount/awcp-mount/daemon/internal/patch"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Log passes emit the entries of a lease's journal, in order.
func (d *Delegator) Log(ctx context.Context, id string, request protocol.LogRequest, emit func(protocol.Entry) error) error {
	l, err := d.find(id)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(d.ctx, func() { stop(ErrClosed) })()
	return journal.Log(ctx, l.journalConfig(), request.After, func() bool { return !request.Follow || l.snapshot().State.Final() }, emit)
}

// Verify checks a lease's journal against its hashes, and returns where its chain ends.
func (d *Delegator) Verify(ctx context.Context, id string) (protocol.Seal, error) {
	l, err := d.find(id)
	if err != nil {
		return protocol.Seal{}, err
	}
	seal, err := journal.Verify(ctx, l.journalConfig())
	if err != nil {
		return seal, protocol.ErrorOf(err, protocol.ChecksumMismatch)
	}
	return seal, nil
}

// withSteps calls use with the task's work so far: all in one step, or else from each checkpoint to the next.
func (l *lease) withSteps(stepwise bool, use func([]changeset.Step) error) error {
	whole := func(changes []changeset.Change) error {
		return use([]changeset.Step{{Checkpoint: protocol.CheckpointEnd, Changes: changes}})
	}
	r := l.snapshot()
	if r.stagedArchive() {
		return l.withStagedDelta(whole)
	}
	reader, err := journal.Read(l.journalConfig())
	if err != nil {
		return err
	}
	defer reader.Close()
	if stepwise {
		return use(reader.Steps(r.frozen()))
	}
	return whole(reader.Changes(r.frozen()))
}

// Diff writes what a lease's task has changed, as a patch that "git apply" takes.
func (d *Delegator) Diff(id string, request protocol.DiffRequest, w io.Writer) error {
	l, err := d.find(id)
	if err != nil {
		return err
	}
	r := l.snapshot()
	filter, err := r.filter(request.Selection)
	if err != nil {
		return err
	}
	return l.withSteps(false, func(steps []changeset.Step) error {
		changes := slices.DeleteFunc(steps[0].Changes, func(c changeset.Change) bool { return !filter.Selects(c.Resource, c.Path) })
		for _, place := range filter {
			if place.Path != "." && !slices.ContainsFunc(changes, func(c changeset.Change) bool { return place.Holds(c.Resource, c.Path) }) {
				return protocol.Errorf(protocol.NotFound, "the lease changed nothing at %q", place.Path).WithHint("\"awcp-mount diff --stat ID\" lists what it changed")
			}
		}
		return patch.Write(w, changes, patch.Options{Prefixed: r.writables() > 1, Stat: request.Stat})
	})
}

// writables counts the resources that a task may change.
func (r *record) writables() (n int) {
	for _, resource := range r.Environment.Resources {
		if resource.Mode == protocol.ReadWrite {
			n++
		}
	}
	return n
}

// Export writes a bundle of a lease's work, which daemon.Replay applies to another copy of the starting tree.
func (d *Delegator) Export(id string, w io.Writer) error {
	l, err := d.find(id)
	if err != nil {
		return err
	}
	return l.withSteps(true, func(steps []changeset.Step) error { return bundle.Write(w, steps) })
}

// Undo takes back the changes of a lease that has ended or is paused. It leaves what the owner has changed since.
func (d *Delegator) Undo(id string, request protocol.UndoRequest) (undone protocol.Undone, err error) {
	l, err := d.find(id)
	if err != nil {
		return undone, err
	}
	if len(request.Reason) > maxReason {
		return undone, errTooLong
	}
	err = d.work(func() error {
		l.settling.Lock()
		defer l.settling.Unlock()
		r := l.snapshot()
		filter, err := r.filter(request.Selection)
		if err := cmp.Or(r.checkUndoable(), err); err != nil {
			return err
		}
		if r.State.Final() {
			defer l.tidy()
		}
		return l.changeSource(func(j *journal.Journal) (err error) {
			undone, err = j.Undo(journal.Undo{
				To: request.To, Filter: filter, KeepBoth: request.KeepBoth,
				Open: func(journalOf func(journal.Root) witness.Journal) (*export.Export, error) {
					return l.openExport(toMerge, journalOf)
				},
			})
			if err == nil && (undone.Checkpoint != "" || request.Reason != "") {
				l.feedback(protocol.ActionUndo, request.Reason, r.undoEvent(undone.Changes, j.Reverted()))
			}
			return err
		})
	})
	return undone, err
}

func (r *record) checkUndoable() error {
	switch {
	case (r.pending() && len(r.Applied) == 0) || (r.frozen() && !r.State.Final()):
		return protocol.Errorf(protocol.InvalidRequest, "the lease's work is staged, and none of it has reached the source").
			WithHint("once it has ended, \"awcp-mount discard " + r.ID + "\" drops it")
	case !r.State.Final() && !r.Paused:
		return protocol.Errorf(protocol.InvalidRequest, "the lease %s is still %s", r.ID, r.State).WithHint("wait for it, pause it, or cancel it")
	}
	return nil
}
