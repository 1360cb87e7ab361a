package workspace

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// OpenFrom is Open for a fork that goes on from the staged work of another workspace, which must stay staged meanwhile.
// That work is the first that the fork's journal records, so the two make one change set. The journal must be held open.
func (w *Workspace) OpenFrom(ctx context.Context, earlier *Workspace, progress Progress) error {
	f, isFork := w.kind().(fork)
	r, was := w.config.Record(), earlier.config.Record()
	switch {
	case !was.Pending():
		return protocol.Errorf(protocol.InvalidRequest, "the lease %s has no staged work", was.ID)
	case !isFork:
		return protocol.Errorf(protocol.InvalidRequest, "only a review on a live mount can go on from staged work").
			WithHint("use the transport mount or sshfs, or apply the lease " + was.ID + " first")
	case !slices.Equal(r.Environment.Resources, was.Environment.Resources) || r.LeaseConfig.AccessMode != protocol.ReadWrite:
		return protocol.Errorf(protocol.InvalidRequest, "a lease that goes on from staged work must lend the same directories, as writable as they were").
			WithHint("name none, or apply the lease " + was.ID + " first")
	}
	// Only a fork still has all that its task began with. Any other's work needs a source that is as it was.
	policy := changeset.Refuse
	var err error
	if other, isFork := earlier.kind().(fork); isFork {
		policy = changeset.KeepBoth
		err = w.config.Amend(func(r *Record) { r.Marks = was.Marks })
		f = w.kind().(fork)
		err = cmp.Or(err, f.each(func(i int, dirs export.Fork) error { return other.dirs(i).Beside(ctx, dirs) }))
	} else {
		err = f.freeze(ctx, progress)
	}
	if err == nil {
		err = earlier.kind().changes(func(changes []changeset.Change) error { return f.take(ctx, changes, policy) })
	}
	if _, moved := errors.AsType[changeset.Mismatch](err); moved {
		return protocol.Errorf(protocol.InvalidRequest, "the source has changed since the lease %s began: %v", was.ID, err).WithHint("apply that lease first")
	}
	return f.finishOpening(ctx, err)
}

// take makes changes in the forks, as if the task had.
func (f fork) take(ctx context.Context, changes []changeset.Change, policy changeset.Policy) (err error) {
	config, witnesses := f.config.Export, f.journal.open.Witnesses(protocol.ActorApply)
	config.StateDir, config.AsOwner = f.path(ownExportDir), true
	for i := range f.record.Environment.Resources {
		if at, private := f.place(i); private {
			at.Journal = witnesses(journal.Root{Resource: at.Name, Copy: true})
			config.Resources = append(config.Resources, at)
		}
	}
	forks, err := openExport(config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, forks.Close(), f.remove(ownExportDir)) }()
	for resource, own := range byResource(changes) {
		if _, err := changeset.Apply(ctx, forks.Dir(resource), own, policy, "inherited"); err != nil {
			return err
		}
	}
	return nil
}

func byResource(changes []changeset.Change) map[string][]changeset.Change {
	grouped := map[string][]changeset.Change{}
	for _, c := range changes {
		grouped[c.Resource] = append(grouped[c.Resource], c)
	}
	return grouped
}
