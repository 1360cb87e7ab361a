package archive

import (
	"archive/zip"
	"cmp"
	"fmt"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
)

// Delta describes changes to what was sent in a. Their content can be read while both archives are open.
func (a *Archive) Delta(changes []*Change) ([]changeset.Change, error) {
	list := make([]changeset.Change, len(changes))
	for i, c := range changes {
		before, beforeErr := version(c.before, a.files[c.Resource+"/"+c.Path])
		after, afterErr := version(c.after, c.file)
		if err := cmp.Or(beforeErr, afterErr); err != nil {
			return nil, fmt.Errorf("read %q: %w", c.Path, err)
		}
		if same(c.before, c.after) {
			before.Identity, after.Identity = uint64(i+1), uint64(i+1)
		}
		list[i] = changeset.Change{Resource: c.Resource, Path: c.Path, Before: before, After: after}
	}
	slices.SortFunc(list, func(a, b changeset.Change) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Path, b.Path))
	})
	return list, nil
}

func version(entry *Entry, file *zip.File) (v *changeset.File, err error) {
	if entry == nil {
		return nil, nil
	}
	if file == nil {
		return nil, changeset.ErrUnavailable
	}
	v = &changeset.File{Mode: entry.Mode, Mtime: entry.Mtime}
	if entry.isLink() {
		v.Target, err = readAll(file)
	} else if entry.Mode.IsRegular() {
		v.Size, v.Open = entry.Size, file.Open
	}
	return v, err
}
