package archive

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/awcp-mount/awcp-mount/daemon/internal/zipfile"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A Source is a Tree that may be changed, as export.Dir does it.
type Source interface {
	Tree
	Create(path string, content io.Reader) error
	Mkdir(path string, perm fs.FileMode) error
	Symlink(target, path string) error
	Rename(from, to string, replace bool) error
	Remove(path string) error
	Chmod(path string, perm fs.FileMode) error
	SetModTime(path string, t time.Time) error
	Sync() error
}

var emptyDirectory = &Entry{Mode: fs.ModeDir, Sum: sha256.Sum256(nil)}

// A merge applies one resource's changes, three-way: a name that the owner has
// changed too keeps the owner's version, and the task's goes beside it.
type merge struct {
	source    Source
	tag       string
	conflicts []protocol.Conflict

	byPath  map[string]*Change
	places  map[string]string  // where each directory of the result is
	folders map[string]*folder // nil where there was no directory
	drafts  map[*Change]string
}

// Merge applies a resource's changes to source. New content is durable under
// other names before anything is replaced or deleted, and a merge that was cut
// short at any point can be run again, with the same tag, to the same end. Only
// the times of directories, and their owner's rights to them, may then differ.
func Merge(source Source, changes []*Change, tag string) ([]protocol.Conflict, error) {
	m := &merge{
		source: source, tag: tag,
		byPath: map[string]*Change{}, places: map[string]string{".": "."}, folders: map[string]*folder{}, drafts: map[*Change]string{},
	}
	for _, c := range changes {
		m.byPath[c.Path] = c
	}
	err := m.run(changes)
	for _, draft := range m.drafts {
		err = errors.Join(err, unlessGone(source.Remove(draft)))
	}
	if err := errors.Join(err, m.leave()); err != nil {
		return nil, err
	}
	return m.conflicts, source.Sync()
}

func (m *merge) run(changes []*Change) error {
	childrenFirst := slices.Clone(changes)
	slices.Reverse(childrenFirst)
	for _, step := range []struct {
		changes []*Change
		do      func(int, *Change) error
		sync    bool
	}{{changes, m.prepare, false}, {changes, m.draft, true}, {childrenFirst, m.delete, false}, {changes, m.install, false}, {changes, m.adjust, false}} {
		for i, c := range step.changes {
			if err := step.do(i, c); err != nil {
				return err
			}
		}
		if step.sync {
			if err := m.source.Sync(); err != nil {
				return err
			}
		}
	}
	return nil
}

// A state is what the source has under a name.
type state struct {
	*Entry // nil if nothing
	info   fs.FileInfo
}

// look describes a file. One that may not be read is like no other, unless all
// else says that it is the version wanted, which an earlier try has put there.
func (m *merge) look(rel string, wanted *Entry) (state, error) {
	info, err := m.source.Lstat(rel)
	if err != nil {
		return state{}, unlessGone(err)
	}
	entry, err := describe(m.source, rel, info)
	if errors.Is(err, fs.ErrPermission) {
		entry, err = entryOf(info), nil
		if wanted != nil && wanted.Mode == entry.Mode && wanted.Mtime == entry.Mtime && wanted.Size == info.Size() {
			entry = wanted
		}
	}
	if err != nil {
		return state{}, unlessGone(err)
	}
	return state{entry, info}, nil
}

// still reports whether the owner has left a file alone while it was being read.
func (m *merge) still(rel string, seen state) bool {
	info, _ := m.source.Lstat(rel)
	return info == seen.info || (info != nil && seen.info != nil && info.IsDir() && seen.info.IsDir())
}

// beside notes a conflict over rel, and returns a name next to at that is free or holds the version already.
func (m *merge) beside(rel, at string, version *Entry) (string, state, error) {
	dir, name := path.Split(at)
	suffix := ".awcp-conflict-" + m.tag
	if room := zipfile.MaxName - len(suffix) - len("-1000"); len(name) > room {
		// Long names may differ only in what is cut off, and macOS takes no half of a letter.
		mark := fmt.Sprintf("~%.4x", sha256.Sum256([]byte(name)))
		room -= len(mark)
		for room > 0 && !utf8.RuneStart(name[room]) {
			room--
		}
		name = name[:room] + mark
	}
	for n, free := 2, dir+name+suffix; ; n, free = n+1, fmt.Sprintf("%s%s%s-%d", dir, name, suffix, n) {
		there, err := m.look(free, version)
		if err != nil || there.Entry == nil || same(there.Entry, version) {
			m.conflicts = append(m.conflicts, protocol.Conflict{Path: rel, SavedAs: free})
			m.relisted(free)
			return free, there, err
		}
	}
}

func (m *merge) draftName(dir string, index int) string {
	return path.Join(dir, fmt.Sprintf(".awcp-%s-%d", m.tag, index))
}

// prepare enters the directories on the way to a change, and clears them of an earlier try's draft.
func (m *merge) prepare(index int, c *Change) error {
	if err := m.enter(c.Path); err != nil || !c.needsDraft() {
		return err
	}
	for dir := c.Path; dir != "."; {
		dir = path.Dir(dir)
		draft := m.draftName(dir, index)
		_, err := m.source.Lstat(draft)
		if err == nil {
			err = m.source.Remove(draft)
		}
		if err := unlessGone(err); err != nil {
			return err
		}
	}
	return nil
}

// draft puts new content in the nearest directory that exists, since making one may mean removing a file.
func (m *merge) draft(index int, c *Change) error {
	if !c.needsDraft() {
		return nil
	}
	dir := path.Dir(c.Path)
	for dir != "." && m.folders[dir] == nil {
		dir = path.Dir(dir)
	}
	m.drafts[c] = m.draftName(dir, index)
	if err := m.write(m.drafts[c], c); err != nil {
		return err
	}
	return m.source.SetModTime(m.drafts[c], time.Unix(0, c.after.Mtime))
}

func (m *merge) write(at string, c *Change) error {
	if c.after.isLink() {
		target, err := readAll(c.file)
		if err != nil {
			return err
		}
		return m.source.Symlink(target, at)
	}
	reader, err := c.file.Open()
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := m.source.Create(at, reader); err != nil {
		return err
	}
	return m.source.Chmod(at, c.after.Mode)
}

func (m *merge) delete(_ int, c *Change) error {
	if c.after != nil {
		return nil
	}
	ours, err := m.look(c.Path, nil)
	if err != nil || ours.Entry == nil {
		return err
	}
	if !same(ours.Entry, c.before) || !m.still(c.Path, ours) {
		m.conflicts = append(m.conflicts, protocol.Conflict{Path: c.Path})
		return nil
	}
	m.relisted(c.Path)
	// A directory stays for what the owner has put or changed in it.
	if err := m.source.Remove(c.Path); !errors.Is(err, syscall.ENOTEMPTY) {
		return err
	}
	return nil
}

// install makes a directory, or moves a draft into its place or beside it.
func (m *merge) install(_ int, c *Change) error {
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
	at := path.Join(parent, path.Base(c.Path))
	ours, err := m.look(at, c.after)
	if err != nil {
		return err
	}
	if same(ours.Entry, c.after) {
		return m.adjustMode(at, ours.Entry, c)
	}
	// An earlier try may have removed the directory that this file replaces.
	untouched := same(ours.Entry, c.before) || (ours.Entry == nil && c.before.Mode.IsDir())
	if !untouched || m.replace(c, at, ours) != nil {
		if at, ours, err = m.beside(c.Path, at, c.after); err != nil || ours.Entry != nil {
			return err
		}
		if err := m.source.Rename(m.drafts[c], at, false); err != nil {
			return err
		}
	}
	delete(m.drafts, c)
	return nil
}

func (m *merge) replace(c *Change, at string, ours state) error {
	draft := m.drafts[c]
	if ours.Entry == nil {
		m.relisted(at)
		return m.source.Rename(draft, at, false)
	}
	if ours.Mode.IsDir() {
		if err := m.source.Remove(at); err != nil {
			return err
		}
		return m.source.Rename(draft, at, false)
	}
	if c.after.Mode.IsRegular() && ours.Mode.IsRegular() && ours.Mode != c.before.Mode {
		if err := m.source.Chmod(draft, ours.Mode); err != nil {
			return err
		}
	}
	if !m.still(at, ours) {
		return fs.ErrExist
	}
	return m.source.Rename(draft, at, true)
}

// adjust carries over a mode or a time that the task changed and the owner did not.
func (m *merge) adjust(_ int, c *Change) error {
	if c.after == nil || c.needsDraft() {
		return nil
	}
	if c.after.Mode.IsDir() {
		if f := m.folders[cmp.Or(m.places[c.Path], c.Path)]; f != nil {
			f.adjust(c)
		}
		return nil
	}
	info, err := m.source.Lstat(c.Path)
	if err != nil || info.Mode().Type() != c.after.Mode.Type() {
		return unlessGone(err)
	}
	ours := entryOf(info)
	if err = m.adjustMode(c.Path, ours, c); err == nil && ours.Mtime == c.before.Mtime && ours.Mtime != c.after.Mtime {
		err = unlessDenied(m.source.SetModTime(c.Path, time.Unix(0, c.after.Mtime)))
	}
	return err
}

func (m *merge) adjustMode(at string, ours *Entry, c *Change) error {
	if c.before == nil || ours.Mode != c.before.Mode || ours.Mode == c.after.Mode || ours.isLink() {
		return nil
	}
	return m.source.Chmod(at, c.after.Mode)
}
