package workspace

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Apply merges the selected changes of the staged change set into the sources, or onto a new branch if one is named. The
// owner's own changes survive. The snapshot lists any conflicts, and stays pending while it has changes left.
func (w *Workspace) Apply(selection protocol.Selection, branch string) error {
	r := w.config.Record()
	if err := r.checkApplicable(selection, branch); err != nil {
		return err
	}
	return w.apply(branch, func(changes []changeset.Change) (positions, error) { return r.choose(changes, selection) })
}

func (r *Record) checkApplicable(selection protocol.Selection, branch string) error {
	switch {
	case !r.Pending():
		return protocol.Errorf(protocol.InvalidRequest, "the snapshot has been %s already", r.Snapshots[0].Status)
	case branch != "" && len(selection.Paths) > 0:
		return protocol.Errorf(protocol.InvalidRequest, "a branch gets the whole result, and not some paths").WithHint("leave out the paths, or the branch")
	}
	return nil
}

// Preview returns what Apply would do, and changes nothing.
func (w *Workspace) Preview(selection protocol.Selection, branch string) (preview protocol.Preview, err error) {
	r := w.config.Record()
	if err := r.checkApplicable(selection, branch); err != nil {
		return preview, err
	}
	err = w.kind().changes(func(changes []changeset.Change) error {
		chosen, err := r.choose(changes, selection)
		if err != nil {
			return err
		}
		w.markIgnored(changes)
		return w.withPlans(changes, chosen, branch, func(planned plans) error {
			preview = planned.preview()
			preview.Folders = r.Folders()
			return nil
		})
	})
	return preview, err
}

// choose returns the selected changes and the new directories above them, less those that have been applied.
func (r *Record) choose(changes []changeset.Change, selection protocol.Selection) (chosen positions, err error) {
	filter, err := r.filter(selection)
	if err != nil {
		return nil, err
	}
	for i, place := range filter {
		if !slices.ContainsFunc(changes, func(c changeset.Change) bool { return selects(changeset.Filter{place}, c) }) {
			return nil, protocol.Errorf(protocol.NotFound, "the task changed nothing at %q, so nothing was applied", selection.Paths[i]).
				WithHint("\"awcp-mount diff " + r.ID + "\" shows what it changed")
		}
	}
	above := map[changeset.Place]bool{}
	for i, c := range slices.Backward(changes) {
		needed := c.MakesDir() && above[changeset.Place{Resource: c.Resource, Path: c.Path}]
		if r.Applied.has(i) || (!needed && !selects(filter, c)) {
			continue
		}
		chosen, above[changeset.Place{Resource: c.Resource, Path: path.Dir(c.Path)}] = append(chosen, i), true
	}
	slices.Reverse(chosen)
	return chosen, nil
}

// selects also takes a path as JSON spells it, with U+FFFD for each byte that is not UTF-8.
func selects(filter changeset.Filter, c changeset.Change) bool {
	return filter.Selects(c.Resource, c.Path) || filter.Selects(c.Resource, string([]rune(c.Path)))
}

func (w *Workspace) apply(branch string, choose func([]changeset.Change) (positions, error)) error {
	err := w.kind().changes(func(changes []changeset.Change) error {
		chosen, err := choose(changes)
		if err != nil {
			return err
		}
		return w.withPlans(changes, chosen, branch, func(planned plans) error {
			// If this process dies, the next one applies the same again.
			err := w.config.Amend(func(r *Record) { r.Applying, r.Branch, r.Vetted, r.Refused = chosen, branch, true, planned.refused })
			if err == nil {
				err = w.carryOut(planned, changes, chosen)
			}
			if _, explained := errors.AsType[*protocol.Error](err); err == nil || (explained && protocol.CodeOf(err) == protocol.InvalidRequest) {
				return err
			}
			return protocol.ErrorOf(fmt.Errorf("the result could not be applied whole: %w", err), protocol.TransportError).
				WithHint("it stays staged, and discarding it undoes nothing; mend that, and run \"awcp-mount apply " + w.config.Record().ID + "\"")
		})
	})
	if err != nil && len(w.config.Record().Applying) > 0 {
		err = errors.Join(err, w.config.Amend(func(r *Record) { r.Applying, r.Branch = nil, "" }))
	}
	return err
}

func (w *Workspace) carryOut(planned plans, changes []changeset.Change, chosen positions) error {
	r := w.config.Record()
	snapshot := r.Snapshots[0]
	if err := w.Extend(func(j *journal.Journal) error { return w.merge(j, planned, &snapshot) }); err != nil {
		return err
	}
	if r.Branch != "" {
		if err := w.config.Amend(func(r *Record) { r.AppliedTo = r.Branch }); err != nil {
			return err
		}
	}
	applied, left := positions(slices.Sorted(slices.Values(slices.Concat(r.Applied, planned.taken(changes, chosen))))), false
	snapshot.AppliedCount = 0
	for i, c := range changes {
		switch {
		case planned.refused.has(i) || !c.Substantial():
		case applied.has(i):
			snapshot.AppliedCount++
		default:
			left = true
		}
	}
	if left {
		return w.config.Amend(func(r *Record) {
			r.Snapshots, r.Applied, r.Applying, r.Branch = []protocol.Snapshot{snapshot}, applied, nil, ""
		})
	}
	snapshot.Status, snapshot.AppliedAt, snapshot.AppliedCount = protocol.SnapshotApplied, protocol.Now(), 0
	return w.retire(snapshot)
}

// refused returns the changes that the grants forbid at the source. That is decided
// once, since a later apply would take what an earlier one wrote for the owner's files.
func (w *Workspace) refused(changes []changeset.Change) (refused positions, err error) {
	if r := w.config.Record(); r.Vetted {
		return r.Refused, nil
	}
	err = w.inspect(func(sources *export.Export) error {
		for i, c := range changes {
			if !sources.Dir(c.Resource).Permits(effectOf(c)) {
				refused = append(refused, i)
			}
		}
		return nil
	})
	return refused, err
}

func (w *Workspace) merge(j *journal.Journal, planned plans, snapshot *protocol.Snapshot) (err error) {
	sources, err := w.openSources(j.Witnesses(protocol.ActorApply))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sources.Close()) }()
	for _, plan := range planned.each {
		conflicts, err := plan.Apply(sources.Dir(plan.resource))
		if err != nil {
			return err
		}
		snapshot.Conflicts, snapshot.Refs = plan.addConflicts(snapshot.Conflicts, conflicts), plan.addRefs(snapshot.Refs)
	}
	return nil
}
