package merge

import (
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/protocol"
)

var errOutdated = errors.New("git keeps changing the repository")

// lockFiles keep the owner's git from committing, staging, switching and packing refs.
var lockFiles = []string{"index.lock", "HEAD.lock", "packed-refs.lock", "reftable/tables.list.lock"}

// locks are those of git's that a merge holds. Each is a symlink to its tag, which
// is made in one step. So one that a killed daemon has left is known for ours.
type locks struct {
	target changeset.Target
	tag    string
	held   []string
}

func (l *locks) mark() string { return "awcp-mount apply " + l.tag }

func (l *locks) isOurs(lock string) bool {
	seen, _ := l.target.Look(lock)
	return seen.Target == l.mark()
}

// take locks a repository, and fails with errOutdated unless it is as the plan found it.
func (l *locks) take(r *repository) error {
	for _, name := range lockFiles {
		if err := l.wait(path.Join(r.gitDir, name)); err != nil {
			return err
		}
	}
	found := 0
	err := walk(changeset.TreeOf(l.target), r.gitDir, ".", state, func(rel string, file *changeset.File) error {
		if found++; !changeset.Same(file, r.owner.copied[rel]) {
			return errOutdated
		}
		return nil
	})
	if err == nil && found != len(r.owner.copied) {
		return errOutdated
	}
	return err
}

func (l *locks) wait(lock string) error {
	const patience, pause = 5 * time.Second, 50 * time.Millisecond
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pause) {
		switch err := l.target.Symlink(l.mark(), lock); {
		case err == nil || l.isOurs(lock):
			l.held = append(l.held, lock)
			return nil
		case changeset.Gone(err): // it keeps its refs in another way
			return nil
		case !errors.Is(err, fs.ErrExist):
			return err
		}
	}
	return protocol.Errorf(protocol.InvalidRequest, "nothing was applied, since git holds the lock %q", lock).
		WithHint("apply again once git has finished; if no git is running, remove that file")
}

// adopt takes over any locks that an earlier try has left.
func (l *locks) adopt(r *repository) {
	for _, name := range lockFiles {
		if lock := path.Join(r.gitDir, name); l.isOurs(lock) {
			l.held = append(l.held, lock)
		}
	}
}

func (l *locks) release() (err error) {
	for _, lock := range l.held {
		err = errors.Join(err, l.target.Remove(lock))
	}
	if err != nil || len(l.held) == 0 {
		return err
	}
	return l.target.Sync()
}
