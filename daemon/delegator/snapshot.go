package delegator

import (
	"cmp"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/taskdir"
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

// withStagedDelta calls use with all that the pending snapshot of the transport archive changes.
func (l *lease) withStagedDelta(use func([]changeset.Change) error) error {
	l.settling.Lock()
	defer l.settling.Unlock()
	r := l.snapshot()
	if !r.pending() {
		return protocol.Errorf(protocol.NotFound, "the lease %s has no staged result", r.ID)
	}
	sent, err := archive.Open(l.path(sentFile), r.Archive.UnpackedBytes)
	if err != nil {
		return err
	}
	defer sent.Close()
	return l.withChanges(func(changes []*archive.Change) error {
		list, err := sent.Delta(changes)
		if err != nil {
			return err
		}
		return use(list)
	})
}

// stage checks the snapshot that has arrived, and notes it as pending.
func (l *lease) stage(result *protocol.Result, completed bool) error {
	r := l.snapshot()
	snapshot := protocol.Snapshot{
		ID: snapshotPrefix + randomHex(6), DelegationID: l.id, Status: protocol.SnapshotPending, CreatedAt: protocol.Now(),
		Recommended: completed, Summary: cmp.Or(result, &protocol.Result{}).Summary, LocalPath: l.path(snapshotFile),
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
		// The gate has held a live task to the limits.
		snapshot.Recommended = (r.frozen() || (l.withinLimits(changes) && l.unasked(changes))) && completed
		return archive.Sync(snapshot.LocalPath)
	})
	if err == nil && ((snapshot.Recommended && !r.Review) || snapshot.Metadata.FileCount > 0) {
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
		return l.apply(whole)
	}
	return nil
}

func (r *record) pending() bool {
	return len(r.Snapshots) > 0 && r.Snapshots[0].Status == protocol.SnapshotPending
}

// Discard drops a lease's pending snapshot. snapshotID may be "last".
func (d *Delegator) Discard(id, snapshotID string, request protocol.DiscardRequest) (protocol.Delegation, error) {
	return d.settle(id, snapshotID, request.Reason, func(l *lease) error {
		l.settling.Lock()
		defer l.settling.Unlock()
		// What is no longer pending is left as it is, as the reference does.
		if r := l.snapshot(); !r.pending() && !r.Unstaged {
			return nil
		}
		dropped := l.unapplied()
		if err := l.dropStaged(); err != nil {
			return err
		}
		l.feedback(protocol.ActionDiscard, request.Reason, dropped)
		return nil
	})
}

func (d *Delegator) settle(id, snapshotID, reason string, do func(*lease) error) (protocol.Delegation, error) {
	l, err := d.find(id)
	if err != nil {
		return protocol.Delegation{}, err
	}
	switch r := l.snapshot(); {
	case len(reason) > maxReason:
		err = errTooLong
	case !r.State.Final():
		err = protocol.Errorf(protocol.InvalidRequest, "the lease %s is still %s", r.ID, r.State).WithHint("wait for it, or cancel it")
	case !r.hasSnapshot(snapshotID):
		err = r.noSnapshot()
	default:
		err = d.work(func() error { return do(l) })
	}
	return l.snapshot().Delegation, err
}

// hasSnapshot takes "last" also for a review that is still to be staged.
func (r *record) hasSnapshot(snapshotID string) bool {
	if len(r.Snapshots) == 0 {
		return r.Unstaged && snapshotID == "last"
	}
	return snapshotID == "last" || snapshotID == r.Snapshots[0].ID
}

func (r *record) noSnapshot() error {
	hint := "a live mount leaves none: its changes are at the source already"
	if r.Review {
		hint = "a review that changed nothing leaves none"
	}
	return protocol.Errorf(protocol.NotFound, "the lease %s has no such snapshot", r.ID).WithHint(hint)
}

// recover takes up what an earlier process left undone of a lease that has ended.
func (l *lease) recover() {
	switch r := l.snapshot(); {
	case len(r.Applying) > 0:
		l.warn(l.apply(interrupted))
	case r.Unstaged:
		l.delegator.workers.Go(func() { _ = l.stageCopy(nil) }) // the lease's error tells of it, and so will apply
	case r.Review:
		l.tidy()
	}
}

func (l *lease) discard() error {
	l.settling.Lock()
	defer l.settling.Unlock()
	return l.dropStaged()
}

// dropStaged is called with l.settling held.
func (l *lease) dropStaged() error {
	r := l.snapshot()
	if r.Unstaged {
		defer l.tidy()
		return l.amend(func(r *record) { r.Unstaged = false })
	}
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
		if r.Snapshots, r.Applying, r.Applied = []protocol.Snapshot{snapshot}, nil, nil; snapshot.Status == protocol.SnapshotApplied {
			r.AppliedSnapshotID = snapshot.ID
		}
	}); err != nil {
		return err
	}
	l.tidy()
	return nil
}

// tidy removes the files that only an open lease, or work that awaits the owner, needs.
func (l *lease) tidy() {
	names := []string{exportDir, ownExportDir, reviewExportDir}
	if r := l.snapshot(); !r.pending() && !r.Unstaged && !r.awaitsArchive() {
		names = append(names, baseFile, sentFile, snapshotFile, reviewDir)
	}
	for _, name := range names {
		l.warn(taskdir.Remove(l.path(name)))
	}
}
