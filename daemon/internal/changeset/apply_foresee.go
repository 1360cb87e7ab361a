package changeset

import (
	"path"
	"slices"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// A forecast follows the steps of an applier, and changes nothing.
type forecast struct {
	dir       Reader
	tag       string
	byPath    map[string]Change
	conflicts []protocol.Conflict
	placed    map[string]bool
}

// Foresee returns the conflicts that Apply would meet with KeepBoth, if the directory stays as it is.
func Foresee(dir Reader, changes []Change, tag string) []protocol.Conflict {
	f := &forecast{dir: dir, tag: tag, byPath: map[string]Change{}, placed: map[string]bool{".": true}}
	for _, c := range changes {
		f.byPath[c.Path] = c
	}
	for _, c := range changes {
		switch {
		case c.MakesDir():
			f.place(c.Path)
		case c.After == nil || c.Writes():
			f.change(c)
		}
	}
	return f.conflicts
}

func (f *forecast) change(c Change) {
	if c.After != nil {
		f.place(path.Dir(c.Path))
	}
	switch ours, _ := At(f.dir, c.Path); {
	case Same(ours, c.After) || (ours == nil && c.Before.IsDir()):
	case c.After == nil && !Same(ours, c.Before):
		f.conflicts = append(f.conflicts, protocol.Conflict{Path: c.Path})
	case c.After != nil && !f.givesWay(c.Path):
		f.beside(c.Path)
	}
}

// givesWay reports whether a path, and all below it, is as the task found it.
func (f *forecast) givesWay(rel string) bool {
	ours, _ := At(f.dir, rel)
	if same := Same(ours, f.byPath[rel].Before); !same || !ours.IsDir() {
		return same
	}
	names, _ := f.dir.Names(rel)
	return !slices.ContainsFunc(names, func(name string) bool { return !f.givesWay(path.Join(rel, name)) })
}

// place looks for what is in the way of a directory of the result.
func (f *forecast) place(rel string) {
	if f.placed[rel] {
		return
	}
	f.placed[rel] = true
	f.place(path.Dir(rel))
	if ours, _ := At(f.dir, rel); ours != nil && !ours.IsDir() && !f.givesWay(rel) {
		f.beside(rel)
	}
}

func (f *forecast) beside(rel string) {
	f.conflicts = append(f.conflicts, protocol.Conflict{Path: rel, SavedAs: rel + conflictMark + f.tag})
}
