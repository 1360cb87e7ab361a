package changeset

import (
	"cmp"
	"path"
	"slices"

	"github.com/awcp-mount/awcp-mount/protocol"
)

const maxListed = 300

var kinds = []protocol.ChangeKind{protocol.Deleted, protocol.Modified, protocol.Renamed, protocol.Added}

// Summarize counts changes, and lists the first few hundred. A directory is
// named only if nothing below it tells what became of it, and a time is no change.
func Summarize(changes []Change) (sum protocol.Changes) {
	above := map[Place]bool{}
	for _, c := range changes {
		above[Place{c.Resource, path.Dir(c.Path)}] = true
	}
	sources, moved, left := Renames(changes), map[Place]string{}, map[int]bool{}
	for to, from := range sources {
		moved[Place{changes[to].Resource, changes[to].Path}], left[from] = changes[from].Path, true
	}
	for i, c := range changes {
		listed := protocol.Change{Kind: protocol.Modified, Resource: c.Resource, Path: c.Path}
		from, renamed := moved[Place{c.Resource, c.Path}]
		switch {
		case renamed && (moved[Place{c.Resource, path.Dir(c.Path)}] != path.Dir(from) || path.Base(from) != path.Base(c.Path)):
			listed.Kind, listed.From = protocol.Renamed, from
		case renamed:
			if unchanged(changes[sources[i]].Before, c.After) {
				continue
			}
		case left[i],
			(c.After == nil || c.Before == nil) && cmp.Or(c.Before, c.After).IsDir() && above[Place{c.Resource, c.Path}],
			unchanged(c.Before, c.After):
			continue
		case c.After == nil:
			listed.Kind = protocol.Deleted
		case c.Before == nil:
			listed.Kind = protocol.Added
		}
		if cmp.Or(c.After, c.Before).IsDir() {
			if listed.Path += "/"; listed.From != "" {
				listed.From += "/"
			}
		}
		count(&sum, listed)
	}
	slices.SortStableFunc(sum.Paths, func(a, b protocol.Change) int { return slices.Index(kinds, a.Kind) - slices.Index(kinds, b.Kind) })
	sum.Paths = slices.Clone(sum.Paths[:min(maxListed, len(sum.Paths))])
	return sum
}

func unchanged(a, b *File) bool {
	return a != nil && b != nil && a.Mode == b.Mode && (a.IsDir() || SameContent(a, b))
}

func count(sum *protocol.Changes, c protocol.Change) {
	if InGit(c.Path) {
		sum.Git++
		return
	}
	*[]*int{&sum.Deleted, &sum.Modified, &sum.Renamed, &sum.Added}[slices.Index(kinds, c.Kind)]++
	sum.Paths = append(sum.Paths, c)
}
