package archive

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"
)

// A folder is a directory that a merge works in. Working there moves its time,
// and takes rights that it may lack, so both are set last.
type folder struct {
	found *Entry      // as it was before the merge
	mode  fs.FileMode // to end with
	mtime *int64      // to end with; nil leaves the time of the merge
}

// enter notes the directory at rel, if there is one, and opens it to its owner.
func (m *merge) enter(rel string) error {
	if _, known := m.folders[rel]; known {
		return nil
	}
	m.folders[rel] = nil
	if err := m.enter(path.Dir(rel)); err != nil {
		return err
	}
	info, err := m.source.Lstat(rel)
	if err != nil || !info.IsDir() {
		return unlessGone(err)
	}
	found := entryOf(info)
	m.folders[rel] = &folder{found, found.Mode, &found.Mtime}
	if found.Mode&0o700 != 0o700 {
		return unlessDenied(m.source.Chmod(rel, found.Mode|0o700))
	}
	return nil
}

// relisted notes that the directory above rel has gained or lost a name.
func (m *merge) relisted(rel string) {
	if f := m.folders[path.Dir(rel)]; f != nil {
		f.mtime = nil
	}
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
	ours, err := m.look(at, nil)
	switch {
	case err != nil || ours.Entry == nil || ours.Mode.IsDir():
	case c != nil && same(ours.Entry, c.before) && m.still(at, ours):
		ours, err = state{}, m.source.Remove(at)
	default:
		at, ours, err = m.beside(rel, at, emptyDirectory)
	}
	if err == nil && ours.Entry == nil {
		err = m.mkdir(at, c)
	}
	if err != nil {
		return "", err
	}
	if m.places[rel] = at; m.folders[at] == nil {
		delete(m.folders, at)
	}
	return at, m.enter(at)
}

func (m *merge) mkdir(at string, c *Change) error {
	perm := fs.FileMode(0o755)
	if c != nil && c.after != nil {
		perm = c.after.Mode.Perm() | 0o700
	}
	m.relisted(at)
	if err := m.source.Mkdir(at, perm); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// adjust takes over a mode or a time that the task changed and the owner did not.
func (f *folder) adjust(c *Change) {
	before := c.before
	if !same(before, c.after) { // it is new, and was made with these
		before = &Entry{Mode: c.after.Mode | 0o700, Mtime: f.found.Mtime}
	}
	if f.found.Mode == before.Mode {
		f.mode = c.after.Mode
	}
	if f.found.Mtime == before.Mtime {
		f.mtime = &c.after.Mtime
	}
}

// leave gives each directory its mode and time.
func (m *merge) leave() error {
	var errs []error
	// The root's name does not sort before all others, and it must be closed last.
	names := slices.SortedFunc(maps.Keys(m.folders), func(a, b string) int { return len(path.Join("/", b)) - len(path.Join("/", a)) })
	for _, rel := range names {
		if f := m.folders[rel]; f != nil {
			errs = append(errs, unlessGone(m.close(rel, f)))
		}
	}
	return errors.Join(errs...)
}

func (m *merge) close(rel string, f *folder) error {
	info, err := m.source.Lstat(rel)
	if err != nil || !info.IsDir() {
		return err
	}
	now := entryOf(info)
	if f.mtime != nil && *f.mtime != now.Mtime {
		err = unlessDenied(m.source.SetModTime(rel, time.Unix(0, *f.mtime)))
	}
	// Any other mode is one that the owner has set just now.
	if err == nil && now.Mode != f.mode && now.Mode == f.found.Mode|0o700 {
		err = m.source.Chmod(rel, f.mode)
	}
	return err
}

// unlessDenied passes over what cannot be done to another user's file.
func unlessDenied(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
