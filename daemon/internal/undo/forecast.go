package undo

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Forecast returns what Run would do if no change failed. It changes nothing, and records nothing.
//
// It plans once. So it reports a file as left where Run, having brought it back to someone
// else's version, finds that equal to an earlier one and goes on.
func Forecast(history *journal.Reader, request Request) (undone protocol.Undone, err error) {
	to, err := request.checkpoint(history)
	if err != nil {
		return undone, err
	}
	var changes []changeset.Change
	matched := map[changeset.Place]bool{}
	for _, root := range history.Sources() {
		t, err := alignedTree(history, root, to)
		if err != nil {
			return undone, err
		}
		f := newForecast(t, request.Filter)
		f.compare(".", t.top, t.top)
		for _, rel := range slices.Sorted(maps.Keys(f.changes)) {
			changes = append(changes, f.changes[rel])
		}
		maps.Copy(matched, f.matched)
		undone.Left = append(undone.Left, f.leftovers(request)...)
	}
	undone.Changes = request.summarize(changes)
	nameLeases(history, undone.Left)
	return undone, checkMatched(request.Filter, matched)
}

// A forecast follows a plan in thought, as a restorer does on disk.
type forecast struct {
	tree
	plan
	// awaiting has the slots that wait for each node, and moved counts its names that have gone to one.
	awaiting map[*journal.Node][]*journal.Slot
	moved    map[*journal.Node]int
	holders  map[*journal.Slot]*journal.Node
	// changes lead from the present, by path.
	changes map[string]changeset.Change
	// arrivals are the free paths that will get something which was worked on.
	arrivals []string
}

func newForecast(t tree, filter changeset.Filter) *forecast {
	f := &forecast{
		tree: t, plan: t.makePlan(filter), awaiting: map[*journal.Node][]*journal.Slot{}, moved: map[*journal.Node]int{},
		holders: map[*journal.Slot]*journal.Node{}, changes: map[string]changeset.Change{},
	}
	for _, s := range f.order {
		f.awaiting[s.Wanted(t.to)] = append(f.awaiting[s.Wanted(t.to)], s)
	}
	return f
}

// holder returns what a slot will hold, which may be nil.
func (f *forecast) holder(s *journal.Slot) *journal.Node {
	n, known := f.holders[s]
	if known {
		return n
	}
	// Files that change places each find the other's free.
	n = s.Holder()
	if f.chosen[s] != nil {
		f.holders[s] = s.Wanted(f.to)
	} else {
		f.holders[s] = n
	}
	switch gone := s.Directory(); {
	case f.chosen[s] != nil && (n == nil || f.leaves(s)):
		if n = s.Wanted(f.to); s.Withheld(f.to) {
			n = nil
		}
	case n == nil && gone != nil && f.homes[gone] == s && f.filled(gone):
		n = gone
	}
	f.holders[s] = n
	return n
}

// leaves reports whether the file in a chosen slot will go.
func (f *forecast) leaves(s *journal.Slot) bool {
	n, rel := s.Holder(), s.Path()
	switch {
	case f.spares(rel) == spareAll:
		return false
	case f.moved[n] < len(f.awaiting[n]):
		f.moved[n]++
		// If no place is free for it, it comes back.
		return slices.ContainsFunc(f.awaiting[n], func(home *journal.Slot) bool { return f.holder(home) == n })
	case f.mustStay(&f.plan, s, rel):
		return false
	case !n.IsDir():
		return true
	}
	names, err := f.view.Names(rel)
	known := slices.DeleteFunc(n.Slots(), func(below *journal.Slot) bool { return below.Holder() == nil })
	return err == nil && len(names) == len(known) && !f.filled(n)
}

func (f *forecast) filled(dir *journal.Node) bool {
	return slices.ContainsFunc(dir.Slots(), func(s *journal.Slot) bool { return f.holder(s) != nil })
}

// compare notes how a path and all below it will differ. Either node may be nil.
func (f *forecast) compare(rel string, now, then *journal.Node) {
	c := changeset.Change{Resource: f.root.Resource, Path: rel}
	if now != nil {
		c.Before = f.history.Present(f.root, now)
	}
	if then != nil {
		c.After = f.outcome(then, rel)
	}
	if now != then || c.Before.Mode != c.After.Mode || (!now.IsDir() && (c.Before.Mtime != c.After.Mtime || !changeset.SameContent(c.Before, c.After))) {
		f.changes[rel] = c
	}
	if now == nil && (then.IsDir() || then.Mutated()) {
		f.arrivals = append(f.arrivals, rel)
	}
	below := map[string][2]*journal.Node{}
	for side, dir := range []*journal.Node{now, then} {
		if !dir.IsDir() {
			continue
		}
		for _, s := range dir.Slots() {
			pair := below[s.Name()]
			if pair[side] = s.Holder(); side == 1 {
				pair[side] = f.holder(s)
			}
			below[s.Name()] = pair
		}
	}
	for _, name := range slices.Sorted(maps.Keys(below)) {
		if pair := below[name]; cmp.Or(pair[0], pair[1]) != nil {
			f.compare(path.Join(rel, name), pair[0], pair[1])
		}
	}
}

// outcome describes a file that will end at a path.
func (f *forecast) outcome(n *journal.Node, rel string) *changeset.File {
	present, restored := f.history.Present(f.root, n), f.history.Restored(f.root, n, f.to)
	switch {
	case n.Path() == "" || (n.IsDir() && f.files[n] && f.original[n]):
		return restored
	case !f.reverts(n, f.to) || f.spares(rel) == spareAll:
		return present
	case journal.Equal(present, restored): // nothing will be written
		restored.Edition = present.Edition
	}
	return restored
}

func (f *forecast) leftovers(request Request) (left []protocol.Left) {
	outstanding := map[string]changeset.Change{}
	// What has to stay in a directory that moves back comes to a path that never had it.
	for _, rel := range f.arrivals {
		outstanding[rel] = changeset.Change{Resource: f.root.Resource, Path: rel}
	}
	for _, c := range f.history.Outstanding(f.to) {
		if c.Resource == f.root.Resource {
			outstanding[c.Path] = c
		}
	}
	for _, rel := range slices.Sorted(maps.Keys(outstanding)) {
		c := outstanding[rel]
		if made, changed := f.changes[rel]; changed {
			c.After = made.After
		}
		if journal.Settled(c) || f.spares(rel) != 0 || !request.Filter.Selects(c.Resource, rel) {
			continue
		}
		item := protocol.Left{Resource: c.Resource, Path: rel}
		if request.KeepBoth && c.Before.Regular() {
			item.SavedAs = f.nameBeside(rel)
		}
		left = append(left, item)
	}
	return append(left, f.sparedWhole(f.root.Resource, request.Filter)...)
}
