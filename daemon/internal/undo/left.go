package undo

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// differences returns the paths that the undo should have changed, and that are not as they were.
func (r *restorer) differences(filter changeset.Filter) []changeset.Change {
	return slices.DeleteFunc(r.history.Outstanding(r.to), func(c changeset.Change) bool {
		return c.Resource != r.root.Resource || (r.failures[c.Path] == nil && (r.spares(c.Path) != 0 || !filter.Selects(c.Resource, c.Path)))
	})
}

// leftovers lists all that the undo has not brought back.
func (r *restorer) leftovers(request Request) (left []protocol.Left) {
	for _, c := range r.differences(request.Filter) {
		item, failure := protocol.Left{Resource: c.Resource, Path: c.Path}, r.failures[c.Path]
		delete(r.failures, c.Path)
		if failure == nil && request.KeepBoth && c.Before.Regular() {
			item.SavedAs, failure = r.putBeside(c)
		}
		if failure != nil {
			item.Error = failure.Error()
		}
		left = append(left, item)
	}
	left = append(left, r.sparedWhole(r.root.Resource, request.Filter)...)
	for _, path := range slices.Sorted(maps.Keys(r.failures)) {
		left = append(left, protocol.Left{Resource: r.root.Resource, Path: path, Error: r.failures[path].Error()})
	}
	return left
}

// sparedWhole lists the repositories that are left as they are.
func (p *plan) sparedWhole(resource string, filter changeset.Filter) (left []protocol.Left) {
	for _, repository := range slices.Sorted(maps.Keys(p.spared)) {
		if p.spared[repository] == spareAll && filter.Selects(resource, repository) {
			left = append(left, protocol.Left{Resource: resource, Path: repository})
		}
	}
	return left
}

func (t tree) nameBeside(rel string) string {
	name := rel + ".awcp-before"
	for n := 2; ; n++ {
		if _, err := t.view.Look(name); err != nil {
			return name
		}
		name = fmt.Sprintf("%s.awcp-before-%d", rel, n)
	}
}

// putBeside writes the earlier version of a file that has to be left under a free name, and returns that.
func (r *restorer) putBeside(c changeset.Change) (string, error) {
	name := r.nameBeside(c.Path)
	content, was, err := r.history.OpenOriginal(r.root, c.Before.Identity, r.to)
	if err != nil {
		return "", err
	}
	defer content.Close()
	if err := r.dir.Create(name, content.Stream()); err != nil {
		return "", err
	}
	if err := r.dir.Chmod(name, was.Mode); err != nil {
		return "", err
	}
	if err := r.dir.SetModTime(name, time.Unix(0, was.Mtime)); err != nil {
		return "", err
	}
	return name, r.disown(name)
}
