package workspace

import (
	"io"
	"maps"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/patch"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Size counts the files and the lines that the task has changed.
func (w *Workspace) Size() (size protocol.Size, err error) {
	err = w.withSteps(false, func(steps []changeset.Step) error {
		w.markIgnored(steps[0].Changes)
		size, err = patch.Count(steps[0].Changes)
		return err
	})
	return size, err
}

// DiffTo writes the patch that leads from this task's result to another's.
func (w *Workspace) DiffTo(other *Workspace, out io.Writer) error {
	r := w.config.Record()
	return w.withSteps(false, func(from []changeset.Step) error {
		return other.withSteps(false, func(to []changeset.Step) error {
			w.markIgnored(from[0].Changes)
			other.markIgnored(to[0].Changes)
			return patch.Write(out, between(from[0].Changes, to[0].Changes), r.patchOptions())
		})
	})
}

// between returns the changes from the result of one change set to that of another.
// A path that only one of them has is taken to be, for the other, as that one found it.
func between(from, to []changeset.Change) []changeset.Change {
	paths := map[changeset.Place]changeset.Change{}
	for _, c := range from {
		c.Before, c.After = anonymous(c.After), anonymous(c.Before)
		paths[changeset.Place{Resource: c.Resource, Path: c.Path}] = c
	}
	for _, c := range to {
		place := changeset.Place{Resource: c.Resource, Path: c.Path}
		c.Before, c.After = anonymous(c.Before), anonymous(c.After)
		if both, found := paths[place]; found {
			if c.Before = both.Before; both.Ignored == "" { // a path is shown unless both ignore it
				c.Ignored = ""
			}
		}
		paths[place] = c
	}
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(paths), changeset.Order), func(c changeset.Change) bool {
		return (c.Before == nil && c.After == nil) || !c.Substantial()
	})
}

// anonymous drops the numbers of a file that mean something only within its own change set.
func anonymous(f *changeset.File) *changeset.File {
	if f == nil {
		return nil
	}
	plain := *f
	plain.Identity, plain.Lineage = 0, 0
	return &plain
}
