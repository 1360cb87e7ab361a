package journal

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const chunk = 1 << 20

// align records what the owner has changed, so that the history's present is the disk's.
func (u *undoing) align() error {
	if err := u.alignSlot(u.history.tops[u.root]); err != nil {
		return err
	}
	if err := u.followMoved(); err != nil {
		return err
	}
	for _, seen := range u.strays(u.root) {
		if err := u.found(u.root, seen, ""); err != nil {
			return err
		}
	}
	return nil
}

// followMoved searches for the directories that were worked in, and that the owner has moved.
func (u *undoing) followMoved() (err error) {
	missing := false
	for key, n := range u.history.keys {
		missing = missing || (key.Root == u.root && n.isDir() && n.worked > u.to && len(n.names) == 0)
	}
	if !missing {
		return nil
	}
	scan(u.dir.View, ".", func(seen witness.Entry) bool {
		if n := u.history.keys[rootedKey{u.root, seen.File.Key}]; n.isDir() && n.path() != seen.Path {
			if err = u.found(u.root, seen, protocol.ActorOwner); err == nil {
				err = u.alignSlot(u.history.lookup(u.root, seen.Path))
			}
		}
		return err == nil
	})
	return err
}

func (u *undoing) alignSlot(s *slot) error {
	rel, n := s.path(), s.holder()
	file, err := u.dir.Look(rel)
	if errors.Is(err, fs.ErrPermission) {
		u.unlock(s.dir)
		file, err = u.dir.Look(rel)
	}
	if err != nil && !gone(err) {
		return err
	}
	seen := witness.Entry{Path: rel, File: file}
	switch known := u.history.knows(u.root, seen); {
	case known && (n == nil || n.isDir() || n.ctime == file.Ctime):
		err = nil
	case u.same(n, seen):
		err = u.append(&record{Kind: kindSame, Root: u.root, Subject: newEntry(rel, n.id, file)}, nil)
	case u.refreshedIndex(n, seen):
		err = u.append(&record{Kind: kindSame, Root: u.root, Subject: newEntry(rel, n.id, file), Altered: true}, nil)
	case file.Mode.IsDir() && n.isDir():
		err = u.found(u.root, seen, "")
	default:
		err = u.append(&record{Kind: kindFound, Actor: protocol.ActorOwner, Root: u.root, Subject: newEntry(rel, u.history.identify(u.root, seen), file), Altered: known}, nil)
	}
	if dir := s.holder(); err == nil && dir.isDir() {
		for _, below := range dir.sorted() {
			if err := u.alignSlot(below); err != nil {
				return err
			}
		}
	}
	return err
}

// same reports whether a file is n in all that counts. An editor may have saved
// it unchanged, or the undo of a later lease may have made it anew.
func (u *undoing) same(n *node, seen witness.Entry) bool {
	file := seen.File
	if n == nil || n.isDir() || !file.Exists() {
		return false
	}
	was, other := n.last().file, u.history.keys[rootedKey{u.root, file.Key}]
	sameTime := was.Mtime == file.Mtime
	if was.Mtime = file.Mtime; !alike(was, file) || (other != n && (other != nil || file.Links != n.links)) {
		return false
	}
	if !n.regular() {
		return true
	}
	stored, _ := u.locate(n, len(n.versions)-1)
	if !stored.whole() {
		return sameTime
	}
	live, err := u.dir.Open(seen.Path)
	if err != nil {
		return sameTime
	}
	defer live.Close()
	differs := false
	err = differences(stored, live, extent{end: stored.size}, func([]byte, int64) error {
		differs = true
		return nil
	})
	return err == nil && !differs
}

// refreshedIndex reports whether a file is git's index, and stages what n does.
func (u *undoing) refreshedIndex(n *node, seen witness.Entry) bool {
	if !n.regular() || !seen.File.Mode.IsRegular() || !changeset.InGit(seen.Path) || path.Base(seen.Path) != "index" {
		return false
	}
	stored, _ := u.locate(n, len(n.versions)-1)
	live, err := u.dir.Open(seen.Path)
	if err != nil {
		return false
	}
	defer live.Close()
	return stored.whole() && refreshed(stored.stream(), live)
}

// differences passes visit each chunk of a range that is not in have as it is in want.
func differences(want, have io.ReaderAt, within extent, visit func(data []byte, offset int64) error) error {
	size := min(chunk, within.end-within.start)
	wanted, had := make([]byte, size), make([]byte, size)
	for offset := within.start; offset < within.end; offset += size {
		wanted, had = wanted[:min(size, within.end-offset)], had[:min(size, within.end-offset)]
		if _, err := want.ReadAt(wanted, offset); err != nil {
			return err
		}
		if n, _ := have.ReadAt(had, offset); !bytes.Equal(wanted, had[:n]) {
			if err := visit(wanted, offset); err != nil {
				return err
			}
		}
	}
	return nil
}

// disown makes a file that this undo has made the owner's, so that no later one removes it.
func (u *undoing) disown(rel string) error {
	file, err := u.dir.Look(rel)
	if err != nil {
		return err
	}
	return u.append(&record{Kind: kindFound, Root: u.root, Subject: newEntry(rel, u.history.lookup(u.root, rel).holder().id, file), Altered: true}, nil)
}
