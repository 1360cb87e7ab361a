package delegator

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
	"github.com/awcp-mount/awcp-mount/daemon/internal/trust"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// positions are places in a snapshot's list of changes, in rising order. Unlike a path, they survive JSON.
type positions []int

func (p positions) has(i int) bool {
	_, found := slices.BinarySearch(p, i)
	return found
}

// Apply merges the selected changes of a lease's pending snapshot into the
// source. snapshotID may be "last". The owner's own changes survive; the
// snapshot lists any conflicts, and stays pending while it has changes left.
func (d *Delegator) Apply(id, snapshotID string, request protocol.ApplyRequest) (protocol.Delegation, error) {
	return d.settle(id, snapshotID, request.Reason, func(l *lease) error {
		if err := l.stageCopy(nil); err != nil {
			return err
		}
		if err := l.apply(func(r *record, changes []*archive.Change) (positions, error) {
			return r.choose(changes, request.Selection)
		}); err != nil {
			return err
		}
		l.settling.Lock()
		defer l.settling.Unlock()
		r := l.snapshot()
		l.feedback(protocol.ActionApply, request.Reason, trust.Event{Withheld: r.withheld(), Places: r.conflicts()})
		return nil
	})
}

// A choice picks the changes to apply.
type choice func(*record, []*archive.Change) (positions, error)

func whole(r *record, changes []*archive.Change) (positions, error) {
	return r.choose(changes, protocol.Selection{})
}

func interrupted(r *record, _ []*archive.Change) (positions, error) { return r.Applying, nil }

// choose returns the selected changes and the new directories above them, less those that have been applied.
func (r *record) choose(changes []*archive.Change, selection protocol.Selection) (chosen positions, err error) {
	filter, err := r.filter(selection)
	if err != nil {
		return nil, err
	}
	for i, place := range filter {
		if !slices.ContainsFunc(changes, func(c *archive.Change) bool { return selects(changeset.Filter{place}, c) }) {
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
func selects(filter changeset.Filter, c *archive.Change) bool {
	return filter.Selects(c.Resource, c.Path) || filter.Selects(c.Resource, string([]rune(c.Path)))
}

func (l *lease) apply(choose choice) error {
	l.settling.Lock()
	defer l.settling.Unlock()
	r := l.snapshot()
	if len(r.Snapshots) == 0 {
		return r.noSnapshot()
	} else if !r.pending() {
		return protocol.Errorf(protocol.InvalidRequest, "the snapshot has been %s already", r.Snapshots[0].Status)
	}
	return l.withChanges(func(changes []*archive.Change) error {
		chosen, err := choose(&r, changes)
		if err != nil {
			return err
		}
		if err := l.applyChosen(changes, chosen); err != nil {
			l.warn(l.amend(func(r *record) { r.Applying = nil }))
			return protocol.ErrorOf(fmt.Errorf("the result could not be applied whole: %w", err), protocol.TransportError).
				WithHint("it stays staged, and discarding it undoes nothing; mend that, and run \"awcp-mount apply " + l.id + "\"")
		}
		return nil
	})
}

func (l *lease) applyChosen(changes []*archive.Change, chosen positions) error {
	// If this process dies, the next one runs the same merge again.
	if err := l.amend(func(r *record) { r.Applying = chosen }); err != nil {
		return err
	}
	if err := l.vet(changes); err != nil {
		return err
	}
	r := l.snapshot()
	snapshot, applied := r.Snapshots[0], positions(slices.Sorted(slices.Values(slices.Concat(r.Applied, chosen))))
	snapshot.Conflicts, snapshot.AppliedCount = slices.Clip(snapshot.Conflicts), 0
	byResource, left := map[string][]*archive.Change{}, false
	for i, c := range changes {
		if r.Refused.has(i) {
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
	if err := l.changeSource(func(j *journal.Journal) error { return l.merge(j, byResource, &snapshot) }); err != nil {
		return err
	}
	if left {
		return l.amend(func(r *record) { r.Snapshots, r.Applied, r.Applying = []protocol.Snapshot{snapshot}, applied, nil })
	}
	snapshot.Status, snapshot.AppliedAt, snapshot.AppliedCount = protocol.SnapshotApplied, protocol.Now(), 0
	return l.retire(snapshot)
}

func (l *lease) merge(j *journal.Journal, byResource map[string][]*archive.Change, snapshot *protocol.Snapshot) (err error) {
	opened, err := l.openExport(toMerge, j.Witnesses(protocol.ActorApply))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, opened.Close()) }()
	earlier := snapshot.Conflicts
	for _, resource := range slices.Sorted(maps.Keys(byResource)) {
		conflicts, err := archive.Merge(opened.Dir(resource), byResource[resource], strings.TrimPrefix(snapshot.ID, snapshotPrefix))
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
