package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Apply merges the selected changes of the staged change set into the sources. The owner's own
// changes survive. The snapshot lists any conflicts, and stays pending while it has changes left.
func (w *Workspace) Apply(selection protocol.Selection) error {
	r := w.config.Record()
	if !r.Pending() {
		return protocol.Errorf(protocol.InvalidRequest, "the snapshot has been %s already", r.Snapshots[0].Status)
	}
	return w.apply(func(changes []changeset.Change) (positions, error) { return r.choose(changes, selection) })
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

func (w *Workspace) apply(choose func([]changeset.Change) (positions, error)) error {
	return w.kind().changes(func(changes []changeset.Change) error {
		chosen, err := choose(changes)
		if err != nil {
			return err
		}
		if err := w.applyChosen(changes, chosen); err != nil {
			err = errors.Join(err, w.config.Amend(func(r *Record) { r.Applying = nil }))
			return protocol.ErrorOf(fmt.Errorf("the result could not be applied whole: %w", err), protocol.TransportError).
				WithHint("it stays staged, and discarding it undoes nothing; mend that, and run \"awcp-mount apply " + w.config.Record().ID + "\"")
		}
		return nil
	})
}

func (w *Workspace) applyChosen(changes []changeset.Change, chosen positions) error {
	refused, err := w.refused(changes)
	if err != nil {
		return err
	}
	// If this process dies, the next one applies the same again.
	if err := w.config.Amend(func(r *Record) { r.Applying, r.Vetted, r.Refused = chosen, true, refused }); err != nil {
		return err
	}
	r := w.config.Record()
	snapshot, applied := r.Snapshots[0], positions(slices.Sorted(slices.Values(slices.Concat(r.Applied, chosen))))
	snapshot.Conflicts, snapshot.AppliedCount = slices.Clip(snapshot.Conflicts), 0
	byResource, left := map[string][]changeset.Change{}, false
	for i, c := range changes {
		if refused.has(i) {
			continue
		}
		if chosen.has(i) {
			byResource[c.Resource] = append(byResource[c.Resource], c)
		}
		if c.Substantial() && applied.has(i) {
			snapshot.AppliedCount++
		} else if c.Substantial() {
			left = true
		}
	}
	if err := w.Extend(func(j *journal.Journal) error { return w.merge(j, byResource, &snapshot) }); err != nil {
		return err
	}
	if left {
		return w.config.Amend(func(r *Record) { r.Snapshots, r.Applied, r.Applying = []protocol.Snapshot{snapshot}, applied, nil })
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

func (w *Workspace) merge(j *journal.Journal, byResource map[string][]changeset.Change, snapshot *protocol.Snapshot) (err error) {
	sources, err := w.openSources(j.Witnesses(protocol.ActorApply))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sources.Close()) }()
	earlier, tag := snapshot.Conflicts, strings.TrimPrefix(snapshot.ID, snapshotPrefix)
	for _, resource := range slices.Sorted(maps.Keys(byResource)) {
		conflicts, err := changeset.Apply(context.Background(), sources.Dir(resource), byResource[resource], changeset.KeepBoth, tag)
		if err != nil {
			return err
		}
		for _, conflict := range conflicts {
			// Each apply below a directory that went beside its place meets that conflict again.
			if conflict.Resource = resource; !slices.Contains(earlier, conflict) {
				snapshot.Conflicts = append(snapshot.Conflicts, conflict)
			}
		}
	}
	return nil
}
