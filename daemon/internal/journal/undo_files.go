package journal

import (
	"cmp"
	"maps"
	"slices"

	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
)

// restoreFiles gives the chosen files their content and attributes, unless the owner has moved them since.
func (u *undoing) restoreFiles() {
	for _, n := range slices.SortedFunc(maps.Keys(u.files), func(a, b *node) int { return cmp.Compare(a.id, b.id) }) {
		rel, i := n.path(), u.target(n)
		if n.isDir() || rel == "" || u.failures[rel] != nil || (u.spares(rel) == spareAll && !u.rewritten[n]) || (i+1 < len(n.versions) && n.claimed > n.versions[i+1].seq) {
			continue
		}
		was := n.versions[i]
		if n.regular() && n.last().edition != was.edition && !u.rewritten[n] {
			if err := u.restoreContent(n, i, rel); err != nil {
				u.failures[rel] = err
				continue
			}
		}
		if !alike(n.last().file, was.file) {
			u.try(rel, func() error { return u.dir.Restore(rel, was.file) })
		}
	}
}

func (u *undoing) restoreContent(n *node, i int, rel string) error {
	want, _ := u.locate(n, i)
	if !want.live || want.size <= smallFile {
		var err error
		if want, err = u.open(u.root, n, i); err != nil {
			return err
		}
		defer want.Close()
	}
	if err := want.verify(); err != nil {
		return err
	}
	return u.rewrite(rel, want)
}

// rewrite changes a file in place, and only where it differs, so that its links and its holes stay.
func (u *undoing) rewrite(rel string, want *content) error {
	if !want.live || want.size <= smallFile {
		return u.dir.Rewrite(rel, want, want.size)
	}
	var ranges []witness.Range
	for _, e := range want.extents {
		ranges = append(ranges, witness.Range{Start: e.start, End: e.end})
	}
	return u.dir.RewriteRanges(rel, want, want.size, ranges)
}

// restoreDirectory gives a directory and all below it their modes, and their times
// where their names are all as they were. It comes last, since all else moves those.
func (u *undoing) restoreDirectory(dir *node) {
	settled := true
	for _, s := range dir.sorted() {
		if settled = settled && s.holder() == u.want(s); s.holder().isDir() {
			u.restoreDirectory(s.holder())
		}
	}
	was, want := dir.versions[u.target(dir)].file, dir.last().file
	if mode, opened := u.opened[dir]; opened {
		want.Mode = mode
	}
	if u.files[dir] && u.original[dir] {
		want.Mode, want.UID, want.GID = was.Mode, was.UID, was.GID
	}
	if u.chosen != nil && settled && u.original[dir] && dir.stirred <= u.to {
		want.Mtime = was.Mtime
	}
	if rel := dir.path(); !alike(dir.last().file, want) {
		u.try(rel, func() error { return u.dir.Restore(rel, want) })
	}
}
