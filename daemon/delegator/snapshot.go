package delegator

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	snapshotPrefix = "snap_"
	maxListed      = 1000
)

// withChanges calls use with what the lease's snapshot changes.
func (l *lease) withChanges(use func([]*archive.Change) error) error {
	base, err := archive.LoadManifest(l.path(baseFile))
	if err != nil {
		return err
	}
	result, err := archive.Open(l.path(snapshotFile), base.Size())
	if err != nil {
		return err
	}
	defer result.Close()
	r := l.snapshot()
	changes, err := result.Changes(base, func(name string) bool {
		return slices.ContainsFunc(r.Environment.Resources, func(resource protocol.Resource) bool { return resource.Name == name && !r.readOnly(resource) })
	})
	if err != nil {
		return err
	}
	return use(changes)
}

// stage checks the snapshot that has arrived, and notes it as pending.
func (l *lease) stage(final *protocol.Event) error {
	snapshot := protocol.Snapshot{
		ID: snapshotPrefix + randomHex(6), DelegationID: l.id, Status: protocol.SnapshotPending, CreatedAt: protocol.Now(),
		Recommended: final.Type == protocol.EventDone, Summary: cmp.Or(final.Result, &protocol.Result{}).Summary, LocalPath: l.path(snapshotFile),
	}
	err := l.withChanges(func(changes []*archive.Change) error {
		for _, c := range changes {
			if !c.Substantial() {
				continue
			}
			if snapshot.Metadata.FileCount++; snapshot.Metadata.FileCount <= maxListed {
				snapshot.Metadata.ChangedFiles = append(snapshot.Metadata.ChangedFiles, c.Resource+"/"+c.Path)
			}
		}
		snapshot.Recommended = l.withinLimits(changes) && snapshot.Recommended
		return archive.Sync(snapshot.LocalPath)
	})
	if err == nil && (snapshot.Recommended || snapshot.Metadata.FileCount > 0) {
		l.change(func(r *record) { r.Snapshots = []protocol.Snapshot{snapshot} })
	}
	return err
}

// followPolicy deals with a pending snapshot as the lease's mode says.
func (l *lease) followPolicy() error {
	switch r := l.snapshot(); {
	case !r.pending():
	case r.SnapshotPolicy.Mode == protocol.SnapshotDiscard:
		return l.discard()
	case r.SnapshotPolicy.Mode == protocol.SnapshotAuto && r.Snapshots[0].Recommended:
		return l.apply()
	}
	return nil
}

func (r *record) pending() bool {
	return len(r.Snapshots) > 0 && r.Snapshots[0].Status == protocol.SnapshotPending
}

// Apply merges a lease's pending snapshot into the source. snapshotID may be
// "last". The owner's own changes survive; the snapshot lists any conflicts.
func (d *Delegator) Apply(id, snapshotID string) (protocol.Delegation, error) {
	return d.settle(id, snapshotID, (*lease).apply)
}

// Discard drops a lease's pending snapshot. snapshotID may be "last".
func (d *Delegator) Discard(id, snapshotID string) (protocol.Delegation, error) {
	return d.settle(id, snapshotID, (*lease).discard)
}

func (d *Delegator) settle(id, snapshotID string, do func(*lease) error) (protocol.Delegation, error) {
	l, err := d.find(id)
	if err != nil {
		return protocol.Delegation{}, err
	}
	switch r := l.snapshot(); {
	case !r.State.Final():
		err = protocol.Errorf(protocol.InvalidRequest, "the lease %s is still %s", r.ID, r.State).WithHint("wait for it, or cancel it")
	case len(r.Snapshots) == 0 || (snapshotID != "last" && snapshotID != r.Snapshots[0].ID):
		err = protocol.Errorf(protocol.NotFound, "the lease %s has no such snapshot", r.ID).WithHint("a live mount leaves none: its changes are at the source already")
	default:
		err = d.work(func() error { return do(l) })
	}
	return l.snapshot().Delegation, err
}

func (l *lease) apply() error {
	l.settling.Lock()
	defer l.settling.Unlock()
	r := l.snapshot()
	if !r.pending() {
		return protocol.Errorf(protocol.InvalidRequest, "the snapshot has been %s already", r.Snapshots[0].Status)
	}
	// If this process dies, the next one runs the merge again.
	if err := l.amend(func(r *record) { r.Applying = true }); err != nil {
		return err
	}
	snapshot := r.Snapshots[0]
	if err := l.withChanges(func(changes []*archive.Change) error { return l.merge(changes, &snapshot) }); err != nil {
		l.warn(l.amend(func(r *record) { r.Applying = false }))
		return protocol.ErrorOf(fmt.Errorf("the result could not be applied whole: %w", err), protocol.TransportError).
			WithHint("it stays staged, and discarding it undoes nothing; mend that, and run \"awcp-mount apply " + l.id + "\"")
	}
	snapshot.Status, snapshot.AppliedAt = protocol.SnapshotApplied, protocol.Now()
	return l.retire(snapshot)
}

func (l *lease) merge(changes []*archive.Change, snapshot *protocol.Snapshot) (err error) {
	if changes, err = l.vet(changes); err != nil {
		return err
	}
	opened, err := l.openExport(true)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, opened.Close()) }()
	byResource := map[string][]*archive.Change{}
	for _, c := range changes {
		byResource[c.Resource] = append(byResource[c.Resource], c)
	}
	for _, resource := range slices.Sorted(maps.Keys(byResource)) {
		conflicts, err := archive.Merge(opened.Dir(resource), byResource[resource], strings.TrimPrefix(snapshot.ID, snapshotPrefix))
		if err != nil {
			return err
		}
		for _, conflict := range conflicts {
			conflict.Resource = resource
			snapshot.Conflicts = append(snapshot.Conflicts, conflict)
		}
	}
	return nil
}

// discard leaves a snapshot that is no longer pending as it is, as the reference does.
func (l *lease) discard() error {
	l.settling.Lock()
	defer l.settling.Unlock()
	r := l.snapshot()
	if !r.pending() {
		return nil
	}
	snapshot := r.Snapshots[0]
	snapshot.Status = protocol.SnapshotDiscarded
	return l.retire(snapshot)
}

func (l *lease) retire(snapshot protocol.Snapshot) error {
	snapshot.LocalPath = ""
	if err := l.amend(func(r *record) {
		if r.Snapshots, r.Applying = []protocol.Snapshot{snapshot}, false; snapshot.Status == protocol.SnapshotApplied {
			r.AppliedSnapshotID = snapshot.ID
		}
	}); err != nil {
		return err
	}
	l.tidy()
	return nil
}

// tidy removes the files that only an open lease or a pending snapshot needs.
func (l *lease) tidy() {
	names := []string{exportDir, sentFile}
	if r := l.snapshot(); !r.pending() {
		names = append(names, baseFile, snapshotFile)
	}
	for _, name := range names {
		l.warn(os.RemoveAll(l.path(name)))
	}
}
