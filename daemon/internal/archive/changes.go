package archive

import (
	"archive/zip"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
)

// Changes reads a result to its end, and compares the writable resources with
// base. sent has the content of that, and may be nil. The changes' content can be
// read while both are open. Their order is by name, and records depend on it.
func (a *Archive) Changes(base Manifest, sent *Archive, writable func(resource string) bool) ([]changeset.Change, error) {
	results, err := a.results(base, writable)
	if err != nil {
		return nil, fmt.Errorf("the archive is refused: %w", err)
	}
	var changes []changeset.Change
	for _, name := range slices.Sorted(maps.Keys(results)) {
		resource, rel, inside := strings.Cut(name, "/")
		before, after := base[name], results[name]
		if !inside || !writable(resource) || before == after || (before != nil && after != nil && *before == *after) {
			continue
		}
		c := changeset.Change{Resource: resource, Path: rel}
		if c.Before, err = sent.version(name, before); err != nil {
			return nil, err
		}
		if c.After, err = a.version(name, after); err != nil {
			return nil, err
		}
		if same(before, after) {
			c.Before.Identity, c.After.Identity = uint64(len(changes)+1), uint64(len(changes)+1)
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// results describes each name that the archive tells of. One that was deleted has nil.
func (a *Archive) results(base Manifest, writable func(resource string) bool) (Manifest, error) {
	if err := a.checkParents(base); err != nil {
		return nil, err
	}
	results, present := Manifest{}, map[string]bool{}
	for _, name := range a.names {
		after, err := extract(a.files[name], io.Discard)
		if err != nil {
			return nil, err
		}
		// That would pass for the deletion of all that was lent.
		if !strings.Contains(name, "/") && writable(name) && !after.Mode.IsDir() {
			return nil, fmt.Errorf("it has a file in place of the resource %q", name)
		}
		if results[name] = after; a.deleted == nil {
			results[name] = restore(base[name], after)
		}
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
	for _, name := range deleted {
		if !present[name] {
			results[name] = nil
		}
	}
	return results, nil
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

// Listing returns one resource of the archive, whose manifest is given.
func (a *Archive) Listing(manifest Manifest, resource string) changeset.Tree {
	byDir := map[string][]string{}
	for name := range manifest {
		byDir[path.Dir(name)] = append(byDir[path.Dir(name)], name)
	}
	return func(dir string) (files map[string]*changeset.File, err error) {
		files = map[string]*changeset.File{}
		for _, name := range byDir[path.Join(resource, dir)] {
			if files[path.Base(name)], err = a.version(name, manifest[name]); err != nil {
				return nil, err
			}
		}
		return files, nil
	}
}

// version describes an entry, which may be nil, of an archive, which may be nil too.
func (a *Archive) version(name string, entry *Entry) (v *changeset.File, err error) {
	if entry == nil {
		return nil, nil
	}
	v = &changeset.File{Mode: entry.Mode, Mtime: entry.Mtime, Sum: entry.Sum}
	var file *zip.File
	if a != nil {
		file = a.files[name]
	}
	switch {
	case v.Regular() && file == nil:
		v.Size, v.Open = entry.Size, func() (io.ReadCloser, error) { return nil, changeset.ErrUnavailable }
	case v.Regular():
		v.Size, v.Open = entry.Size, file.Open
	case v.IsLink() && file != nil:
		v.Target, err = readAll(file)
	}
	return v, err
}
