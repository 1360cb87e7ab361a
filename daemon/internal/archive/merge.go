package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A merge applies one resource's changes, three-way: a name that the owner has
// changed too keeps the owner's version, and the task's goes beside it.
type merge struct {
	dir       *export.Dir
	tag       string
	conflicts []protocol.Conflict

	byPath map[string]*Change
	places map[string]string // where each directory of the result is
	drafts map[*Change]string
}

// Merge applies a resource's changes to dir. New content is durable under
// other names before anything is replaced or deleted, and a merge that was cut
// short at any point can be run again, with the same tag, to the same end.
func Merge(dir *export.Dir, changes []*Change, tag string) ([]protocol.Conflict, error) {
	m := &merge{dir: dir, tag: tag, byPath: map[string]*Change{}, places: map[string]string{".": "."}, drafts: map[*Change]string{}}
	for _, c := range changes {
		m.byPath[c.Path] = c
	}
	defer m.dropDrafts()
	childrenFirst := slices.Clone(changes)
	slices.Reverse(childrenFirst)
	for _, step := range []struct {
		changes []*Change
		do      func(int, *Change) error
		sync    bool
	}{{changes, m.draft, true}, {childrenFirst, m.delete, false}, {changes, m.install, false}, {childrenFirst, m.adjust, true}} {
		for i, c := range step.changes {
			if err := step.do(i, c); err != nil {
				return nil, err
			}
		}
		if step.sync {
			if err := dir.Sync(); err != nil {
				return nil, err
			}
		}
	}
	return m.conflicts, nil
}

func (m *merge) dropDrafts() {
	for _, draft := range m.drafts {
		_ = m.dir.Remove(draft)
	}
}

// A state is what the source has under a name.
type state struct {
	*Entry // nil if nothing
	info   fs.FileInfo
}

func (m *merge) look(rel string) (state, error) {
	info, err := m.dir.Lstat(rel)
	var entry *Entry
	if err == nil {
		entry, err = describe(m.dir, rel, info)
	}
	if gone(err) {
		return state{}, nil
	}
	return state{entry, info}, err
}

// still reports whether the owner has left a file alone while it was being read.
func (m *merge) still(rel string, seen state) bool {
	info, _ := m.dir.Lstat(rel)
	return info == seen.info || (info != nil && seen.info != nil && info.IsDir() && seen.info.IsDir())
}

func (m *merge) conflictName(rel string) string {
	suffix := ".awcp-conflict-" + m.tag
	dir, name := path.Split(rel)
	return dir + name[:min(len(name), maxName-len(suffix))] + suffix
}

// place returns where a directory of the result is, having made it if need be.
func (m *merge) place(rel string) (string, error) {
	if at, known := m.places[rel]; known {
		return at, nil
	}
	parent, err := m.place(path.Dir(rel))
	if err != nil {
		return "", err
	}
	at, c := path.Join(parent, path.Base(rel)), m.byPath[rel]
	ours, err := m.look(at)
	switch {
	case err != nil || ours.Entry == nil || ours.Mode.IsDir():
	case c != nil && same(ours.Entry, c.before) && m.still(at, ours):
		err = m.dir.Remove(at)
	default:
		at = m.conflictName(at)
		m.conflicts = append(m.conflicts, protocol.Conflict{Path: rel, SavedAs: at})
	}
	if err == nil && (ours.Entry == nil || !ours.Mode.IsDir()) {
		perm := fs.FileMode(0o755)
		if c != nil && c.after != nil {
			perm = c.after.Mode.Perm() | 0o700
		}
		if err = m.dir.Mkdir(at, perm); errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	m.places[rel] = at
	return at, err
}

// draft puts new content beside its place.
func (m *merge) draft(index int, c *Change) error {
	if c.after == nil || same(c.before, c.after) {
		return nil
	}
	if c.after.Mode.IsDir() {
		_, err := m.place(c.Path)
		return err
	}
	parent, err := m.place(path.Dir(c.Path))
	if err != nil {
		return err
	}
	draft := path.Join(parent, fmt.Sprintf(".awcp-%s-%d", m.tag, index))
	m.drafts[c] = draft
	_ = m.dir.Remove(draft) // an earlier try may have left it
	if err := m.write(draft, c); err != nil {
		return err
	}
	return m.dir.SetModTime(draft, time.Unix(0, c.after.Mtime))
}

func (m *merge) write(at string, c *Change) error {
	if c.after.isLink() {
		target, err := readAll(c.file)
		if err != nil {
			return err
		}
		return m.dir.Symlink(target, at)
	}
	reader, err := c.file.Open()
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := m.dir.Create(at, reader); err != nil {
		return err
	}
	return m.dir.Chmod(at, c.after.Mode)
}

func (m *merge) delete(_ int, c *Change) error {
	if c.after != nil {
		return nil
	}
	ours, err := m.look(c.Path)
	if err != nil || ours.Entry == nil {
		return err
	}
	if !same(ours.Entry, c.before) || !m.still(c.Path, ours) {
		m.conflicts = append(m.conflicts, protocol.Conflict{Path: c.Path})
		return nil
	}
	// A directory stays for what the owner has put or changed in it.
	if err := m.dir.Remove(c.Path); !errors.Is(err, syscall.ENOTEMPTY) {
		return err
	}
	return nil
}

// install moves a draft into its place, or beside it.
func (m *merge) install(_ int, c *Change) error {
	draft, drafted := m.drafts[c]
	if !drafted {
		return nil
	}
	at := path.Join(path.Dir(draft), path.Base(c.Path))
	ours, err := m.look(at)
	if err != nil || same(ours.Entry, c.after) {
		return err
	}
	// An earlier try may have removed the directory that this file replaces.
	untouched := same(ours.Entry, c.before) || (ours.Entry == nil && c.before.Mode.IsDir())
	if untouched && m.replace(c, draft, at, ours) == nil {
		delete(m.drafts, c)
		return nil
	}
	beside := m.conflictName(at)
	m.conflicts = append(m.conflicts, protocol.Conflict{Path: c.Path, SavedAs: beside})
	if err := m.dir.Rename(draft, beside, false); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (m *merge) replace(c *Change, draft, at string, ours state) error {
	if ours.Entry == nil {
		return m.dir.Rename(draft, at, false)
	}
	if ours.Mode.IsDir() {
		if err := m.dir.Remove(at); err != nil {
			return err
		}
		return m.dir.Rename(draft, at, false)
	}
	if c.after.Mode.IsRegular() && c.after.Mode == c.before.Mode && ours.Mode != c.before.Mode {
		if err := m.dir.Chmod(draft, ours.Mode); err != nil {
			return err
		}
	}
	if !m.still(at, ours) {
		return fs.ErrExist
	}
	return m.dir.Rename(draft, at, true)
}

// adjust carries over a mode or a time that the task changed and the owner did not.
func (m *merge) adjust(_ int, c *Change) error {
	kept := same(c.before, c.after)
	if c.after == nil || (!kept && !c.after.Mode.IsDir()) {
		return nil
	}
	at := c.Path
	if !kept {
		at = m.places[at]
	}
	info, err := m.dir.Lstat(at)
	if err != nil || info.Mode().Type() != c.after.Mode.Type() {
		return nil //nolint:nilerr // The owner has removed it.
	}
	ours, before := entryOf(info), c.before
	if !kept { // a new directory
		before = &Entry{Mode: c.after.Mode | 0o700, Mtime: ours.Mtime}
	}
	if ours.Mode == before.Mode && ours.Mode != c.after.Mode && !ours.isLink() {
		err = m.dir.Chmod(at, c.after.Mode)
	}
	if err == nil && ours.Mtime == before.Mtime && ours.Mtime != c.after.Mtime {
		err = m.dir.SetModTime(at, time.Unix(0, c.after.Mtime))
	}
	return err
}
