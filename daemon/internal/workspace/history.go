package workspace

import (
	"io"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/bundle"
	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
	"github.com/awcp-mount/awcp-mount/daemon/internal/patch"
	"github.com/awcp-mount/awcp-mount/daemon/internal/undo"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// withSteps calls use with the task's work so far: all in one step, or else from each checkpoint to the next.
func (w *Workspace) withSteps(stepwise bool, use func([]changeset.Step) error) error {
	whole := func(changes []changeset.Change) error {
		return use([]changeset.Step{{Checkpoint: protocol.CheckpointEnd, Changes: changes}})
	}
	// No journal has a packed workspace's work until that is applied.
	if r := w.config.Record(); r.Packed() && r.Pending() {
		return w.kind().changes(func(changes []changeset.Change) error {
			return whole(slices.SortedFunc(slices.Values(changes), changeset.Order))
		})
	}
	reader, err := journal.Read(w.JournalConfig())
	if err != nil {
		return err
	}
	defer reader.Close()
	if stepwise {
		return use(reader.Steps(w.Private()))
	}
	return whole(reader.Changes(w.Private()))
}

// Staged sums up the staged change set.
func (w *Workspace) Staged() (sum protocol.Changes, err error) {
	err = w.withSteps(false, func(steps []changeset.Step) error {
		sum = changeset.Summarize(steps[0].Changes)
		return nil
	})
	return sum, err
}

// Diff writes what the task has changed, as a patch that "git apply" takes.
func (w *Workspace) Diff(request protocol.DiffRequest, out io.Writer) error {
	r := w.config.Record()
	filter, err := r.filter(request.Selection)
	if err != nil {
		return err
	}
	writable := slices.DeleteFunc(slices.Clone(r.Environment.Resources), func(lent protocol.Resource) bool { return lent.Mode != protocol.ReadWrite })
	return w.withSteps(false, func(steps []changeset.Step) error {
		changes := slices.DeleteFunc(steps[0].Changes, func(c changeset.Change) bool { return !filter.Selects(c.Resource, c.Path) })
		for _, place := range filter {
			if place.Path != "." && !slices.ContainsFunc(changes, func(c changeset.Change) bool { return place.Holds(c.Resource, c.Path) }) {
				return protocol.Errorf(protocol.NotFound, "the lease changed nothing at %q", place.Path).WithHint("\"awcp-mount diff --stat ID\" lists what it changed")
			}
		}
		return patch.Write(out, changes, patch.Options{Prefixed: len(writable) > 1, Stat: request.Stat})
	})
}

// Export writes the task's work as a bundle.
func (w *Workspace) Export(out io.Writer) error {
	return w.withSteps(true, func(steps []changeset.Step) error { return bundle.Write(out, steps) })
}

// checkUndoable refuses to undo a lease whose work is not at the source, or that is still at work.
func (w *Workspace) checkUndoable() error {
	switch r := w.config.Record(); {
	case (r.Pending() && len(r.Applied) == 0) || (w.Private() && !r.State.Final()):
		return protocol.Errorf(protocol.InvalidRequest, "the lease's work is staged, and none of it has reached the source").
			WithHint("once it has ended, \"awcp-mount discard " + r.ID + "\" drops it")
	case !r.State.Final() && !r.Paused:
		return protocol.Errorf(protocol.InvalidRequest, "the lease %s is still %s", r.ID, r.State).WithHint("wait for it, pause it, or cancel it")
	}
	return nil
}

// Undo takes back what has reached the sources. reverted is what all undos so far have taken back.
func (w *Workspace) Undo(request protocol.UndoRequest) (undone protocol.Undone, reverted protocol.Changes, err error) {
	if err := w.checkUndoable(); err != nil {
		return undone, reverted, err
	}
	if err := w.Locate(request.In); err != nil {
		return undone, reverted, err
	}
	r := w.config.Record()
	filter, err := r.filter(request.Selection)
	if err != nil {
		return undone, reverted, err
	}
	err = w.Extend(func(j *journal.Journal) (err error) {
		undone, err = undo.Run(j, undo.Request{To: request.To, Filter: filter, KeepBoth: request.KeepBoth, Open: w.openSources})
		reverted = j.Reverted()
		return err
	})
	return undone, reverted, err
}
