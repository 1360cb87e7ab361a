package changeset

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

var directory = &File{Mode: fs.ModeDir}

// A folder is a directory that an applier works in. Working there moves its time,
// and takes rights that it may lack, so both are set last.
type folder struct {
	found *File       // as it was before
	mode  fs.FileMode // to end with
	mtime *int64      // to end with; nil leaves the present time
}

func (a *applier) enterAll(ctx context.Context) error {
	for _, c := range a.changes {
		if err := cmp.Or(context.Cause(ctx), a.enter(c.Path)); err != nil {
			return err
		}
	}
	return nil
}

// enter notes the directory at rel, if there is one, and opens it to its owner.
func (a *applier) enter(rel string) error {
	if _, known := a.folders[rel]; known {
		return nil
	}
	a.folders[rel] = nil
	if err := a.enter(path.Dir(rel)); err != nil || (rel != "." && a.folders[path.Dir(rel)] == nil) {
		return err
	}
	seen, err := a.target.Look(rel)
	if err != nil || !seen.Mode.IsDir() {
		return unlessGone(err)
	}
	found := Describe(seen)
	a.folders[rel] = &folder{found, found.Mode, &found.Mtime}
	if found.Mode&0o700 != 0o700 {
		return unlessDenied(a.target.Chmod(rel, found.Mode|0o700))
	}
	return nil
}

// clearDrafts removes those that an earlier try has left.
func (a *applier) clearDrafts() error {
	for dir, f := range a.folders {
		if f == nil {
			continue
		}
		names, _ := a.target.Names(dir) // what cannot be listed could not be written to either
		for _, name := range names {
			if !strings.HasPrefix(name, a.draftPrefix()) {
				continue
			}
			if err := unlessGone(a.target.Remove(path.Join(dir, name))); err != nil {
				return err
			}
		}
	}
	return nil
}

// relisted notes that the directory above rel has gained or lost a name.
func (a *applier) relisted(rel string) {
	if f := a.folders[path.Dir(rel)]; f != nil && a.policy != Refuse {
		f.mtime = nil
	}
}

// place returns where a directory of the result is, having made it if need be.
func (a *applier) place(rel string) (string, error) {
	if at, known := a.places[rel]; known {
		return at, nil
	}
	parent, err := a.place(path.Dir(rel))
	if err != nil {
		return "", err
	}
	at, c := path.Join(parent, path.Base(rel)), a.byPath[rel]
	ours, err := a.look(at)
	switch {
	case err != nil || ours.File == nil || ours.IsDir():
	case a.holds(ours, c.Before) && a.still(at, ours):
		ours, err = &present{}, a.target.Remove(at)
	default:
		at, ours, err = a.beside(rel, at, directory)
	}
	if err == nil && ours.File == nil {
		err = a.mkdir(at, c)
	}
	if err != nil {
		return "", err
	}
	if a.places[rel] = at; a.folders[at] == nil {
		delete(a.folders, at)
	}
	return at, a.enter(at)
}

func (a *applier) mkdir(at string, c Change) error {
	perm := fs.FileMode(0o755)
	if c.After != nil {
		perm = c.After.Mode.Perm() | 0o700
	}
	a.relisted(at)
	if err := a.target.Mkdir(at, perm); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// adjust takes over a mode or a time that the task changed and the owner did not.
func (f *folder) adjust(c Change, policy Policy) {
	was := c.Before
	if c.MakesDir() { // it was made with these
		was = &File{Mode: c.After.Mode | 0o700, Mtime: f.found.Mtime}
	}
	if policy == Refuse || f.found.Mode == was.Mode {
		f.mode = c.After.Mode
	}
	if policy == Refuse || f.found.Mtime == was.Mtime {
		f.mtime = &c.After.Mtime
	}
}

// leave gives each directory its mode and time, after those in it.
func (a *applier) leave() (err error) {
	dirs := slices.SortedFunc(maps.Keys(a.folders), func(x, y string) int { return Order(Change{Path: y}, Change{Path: x}) })
	for _, rel := range dirs {
		if f := a.folders[rel]; f != nil {
			err = errors.Join(err, unlessGone(a.close(rel, f)))
		}
	}
	return err
}

func (a *applier) close(rel string, f *folder) error {
	seen, err := a.target.Look(rel)
	if err != nil || !seen.Mode.IsDir() {
		return err
	}
	now := Describe(seen)
	if f.mtime != nil && *f.mtime != now.Mtime {
		err = unlessDenied(a.target.SetModTime(rel, time.Unix(0, *f.mtime)))
	}
	// Any other mode is one that the owner has set just now.
	if err == nil && now.Mode != f.mode && now.Mode == f.found.Mode|0o700 {
		err = a.target.Chmod(rel, f.mode)
	}
	return err
}
