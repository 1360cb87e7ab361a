package archive

import (
	"archive/zip"
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

// A Change is what a task did to one name.
type Change struct {
	Resource, Path string
	// before is what was sent, and after what came back. Either may be nil.
	before, after *Entry
	file          *zip.File
}

// Substantial reports whether more than a time has changed.
func (c *Change) Substantial() bool { return !same(c.before, c.after) || c.before.Mode != c.after.Mode }

// IsDir reports whether the name is, or else was, a directory's.
func (c *Change) IsDir() bool { return cmp.Or(c.after, c.before).Mode.IsDir() }

// Creates reports whether the name is new.
func (c *Change) Creates() bool { return c.before == nil }

// MakesDir reports whether the name is a directory's, and was not.
func (c *Change) MakesDir() bool {
	return c.after != nil && c.after.Mode.IsDir() && !same(c.before, c.after)
}

// Deletes reports whether a file that is no directory is gone.
func (c *Change) Deletes() bool { return c.after == nil && !c.before.Mode.IsDir() }

// Written returns the bytes of new content.
func (c *Change) Written() int64 {
	if !c.needsDraft() {
		return 0
	}
	return c.after.Size
}

func (c *Change) needsDraft() bool {
	return c.after != nil && !c.after.Mode.IsDir() && !same(c.before, c.after)
}

// Changes reads a result to its end, and compares the writable resources with what was sent.
func (a *Archive) Changes(base Manifest, writable func(resource string) bool) ([]*Change, error) {
	if err := a.checkParents(base); err != nil {
		return nil, fmt.Errorf("the archive is refused: %w", err)
	}
	var changes []*Change
	note := func(name string, after *Entry) {
		resource, rel, inside := strings.Cut(name, "/")
		before := base[name]
		unchanged := before == after || (before != nil && after != nil && *before == *after)
		if inside && writable(resource) && !unchanged {
			changes = append(changes, &Change{resource, rel, before, after, a.files[name]})
		}
	}
	present := map[string]bool{}
	for _, name := range a.names {
		after, err := extract(a.files[name], io.Discard)
		if err != nil {
			return nil, fmt.Errorf("the archive is refused: %w", err)
		}
		// That would pass for the deletion of all that was lent.
		if !strings.Contains(name, "/") && writable(name) && !after.Mode.IsDir() {
			return nil, fmt.Errorf("the archive is refused: it has a file in place of the resource %q", name)
		}
		if a.deleted == nil {
			after = restore(base[name], after)
		}
		note(name, after)
		for ; name != "." && !present[name]; name = path.Dir(name) {
			present[name] = true
		}
	}
	deleted := a.deleted
	for name := range base {
		// A whole tree that lacks a resource altogether says nothing about it.
		if resource, _, _ := strings.Cut(name, "/"); a.deleted == nil && present[resource] {
			deleted = append(deleted, name)
		}
	}
	slices.Sort(deleted)
	for _, name := range slices.Compact(deleted) {
		if !present[name] {
			note(name, nil)
		}
	}
	slices.SortFunc(changes, func(a, b *Change) int { return strings.Compare(a.Resource+"/"+a.Path, b.Resource+"/"+b.Path) })
	return changes, nil
}

// restore gives an entry back what the reference loses in unpacking: it ignores
// modes and times, and turns a link into a file that holds its target.
func restore(before, after *Entry) *Entry {
	switch {
	case before == nil:
	case before.Sum == after.Sum && (before.Mode.Type() == after.Mode.Type() || (before.isLink() && after.Mode.IsRegular())):
		return before
	case before.Mode.Type() == after.Mode.Type():
		after.Mode = before.Mode
	}
	return after
}
