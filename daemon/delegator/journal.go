package delegator

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	defaultMaxJournal = 10 << 30
	maxCheckpointName = 100
)

// A sharedJournal is open while anyone uses it.
type sharedJournal struct {
	mu    sync.Mutex
	users int
	open  *journal.Journal
}

func (l *lease) journalConfig() journal.Config {
	r := l.snapshot()
	return journal.Config{
		Dir: l.path(journalDir), Began: r.CreatedAt.Time, Limit: cmp.Or(r.MaxJournal, defaultMaxJournal), Sealed: r.Seal, Locate: l.locateTree,
		Full: func(resource, path string) {
			l.notice(protocol.Notice{Kind: protocol.NoticeMaxJournal, Resource: resource, Path: path})
		},
	}
}

// locateTree gives the source in place of a review's copy that is gone: what was applied is there.
func (l *lease) locateTree(root journal.Root) (string, bool, error) {
	r := l.snapshot()
	i := slices.IndexFunc(r.Environment.Resources, func(resource protocol.Resource) bool { return resource.Name == root.Resource })
	dir := l.servedDir(&r, r.Environment.Resources[i])
	if _, err := os.Stat(dir); root.Copy && err == nil {
		return dir, true, nil
	}
	return r.Environment.Resources[i].Source, false, l.checkStillLent(&r, i)
}

// withJournal calls use with the lease's journal open for writing.
func (l *lease) withJournal(use func(*journal.Journal) error) (err error) {
	shared := &l.journal
	shared.mu.Lock()
	if shared.users == 0 {
		if shared.open, err = journal.Open(l.journalConfig()); err != nil {
			shared.mu.Unlock()
			return protocol.Errorf(protocol.SetupFailed, "cannot open the lease's journal: %v", err).WithHint("nothing was changed; mend that, or restore " + l.path(journalDir) + " from a backup")
		}
	}
	shared.users++
	shared.mu.Unlock()
	defer func() {
		shared.mu.Lock()
		defer shared.mu.Unlock()
		if shared.users--; shared.users == 0 {
			err = errors.Join(err, shared.open.Close())
			shared.open = nil
		}
	}()
	return use(shared.open)
}

// An account is what the journal has to say when a lease ends.
type account struct {
	seal       protocol.Seal
	changes    protocol.Changes
	collisions []protocol.Notice
}

func (l *lease) account() (a account) {
	r := l.snapshot()
	l.warn(l.withJournal(func(j *journal.Journal) (err error) {
		// Only a mount of ours has the source watched.
		if r.ActiveLease != nil && (r.Transport != protocol.Mount || r.frozen()) {
			l.survey(j)
		}
		if r.frozen() {
			j.Inventory()
		}
		a.collisions = j.Collisions()
		a.changes = j.Summary(r.frozen())
		a.seal, err = j.Seal(true)
		return err
	}))
	if r.stagedArchive() {
		l.warn(l.withStagedDelta(func(changes []changeset.Change) error {
			a.changes = changeset.Summarize(changes)
			return nil
		}))
	}
	return a
}

func (l *lease) survey(j *journal.Journal) {
	sources, err := l.openExport(toInspect, nil)
	if err != nil {
		return // a source that is gone has nothing to show
	}
	defer sources.Close()
	for _, resource := range l.snapshot().Environment.Resources {
		l.warn(j.Survey(journal.Root{Resource: resource.Name}, sources.Dir(resource.Name).View))
	}
}

// stagedArchive reports whether the task's work is in a snapshot, and in no journal.
func (r *record) stagedArchive() bool { return r.pending() && r.Transport == protocol.Archive }

// changeSource is withJournal for what the owner asks for, which extends the chain that the record vouches for.
func (l *lease) changeSource(change func(*journal.Journal) error) error {
	return l.withJournal(func(j *journal.Journal) error {
		err := change(j)
		seal, sealErr := j.Seal(l.snapshot().State.Final())
		if sealErr == nil && seal != l.snapshot().Seal {
			sealErr = l.amend(func(r *record) { r.Seal = seal })
		}
		return cmp.Or(err, sealErr)
	})
}

// Checkpoint names the present state of a running lease's files, for Undo and for a replay.
func (d *Delegator) Checkpoint(ctx context.Context, id, name string) error {
	l, err := d.find(id)
	if err != nil {
		return err
	}
	switch r := l.snapshot(); {
	case r.State.Final():
		return protocol.Errorf(protocol.InvalidRequest, "the lease %s has ended", r.ID).WithHint("its last state is the checkpoint \"end\"")
	case r.Transport == protocol.Archive:
		return protocol.Errorf(protocol.InvalidRequest, "an archive's changes arrive all at once, so it has no checkpoints").WithHint("use the transport mount")
	}
	if served := l.served.Load(); served != nil {
		if err := served.Flush(ctx); err != nil {
			return protocol.ErrorOf(err, protocol.TransportError).WithHint("try again once the link is back")
		}
	}
	return d.work(func() error { return l.checkpoint(protocol.ActorOwner, name) })
}

func checkCheckpointName(name string) error {
	if name = strings.TrimSpace(name); name == "" || len(name) > maxCheckpointName || strings.ContainsFunc(name, unicode.IsControl) || journal.Reserved(name) {
		return protocol.Errorf(protocol.InvalidRequest, "%.120q cannot name a checkpoint", name).
			WithHint("give one line of up to 100 bytes, and not start, end or before-undo-N")
	}
	return nil
}

func (l *lease) checkpoint(actor protocol.Actor, name string) error {
	if err := checkCheckpointName(name); err != nil {
		return err
	}
	return l.withJournal(func(j *journal.Journal) error { return j.Checkpoint(actor, strings.TrimSpace(name)) })
}
