package journal

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A recheck compares one name in the history with the disk.
type recheck struct {
	*Reader
	root Root
	view *export.View
	slot *Slot
	seen witness.Entry
}

// Recheck learns what a slot holds on disk. A file counts as the one on record if its content is, so it may be a
// copy, or have been changed and changed back. Recheck reports whether that opens more of the way to a checkpoint.
func (r *Reader) Recheck(root Root, view *export.View, s *Slot, to Checkpoint) (opened bool, err error) {
	c := recheck{r, root, view, s, witness.Entry{Path: s.Path()}}
	if c.seen.File, err = view.Look(c.seen.Path); err != nil && !gone(err) {
		return false, err
	}
	if news := c.news(); news != nil {
		if err := r.learn(news); err != nil {
			return false, err
		}
	}
	for repeat := c.repeated(to); repeat != nil; repeat = c.repeated(to) {
		if err := r.learn(repeat); err != nil {
			return false, err
		}
		opened = true
	}
	return opened, nil
}

// AsWanted reports whether the file in a slot that has been rechecked already is as an undo would make it.
func (r *Reader) AsWanted(root Root, view *export.View, s *Slot, to Checkpoint) bool {
	n := s.Holder()
	return recheck{r, root, view, s, witness.Entry{Path: s.Path(), File: n.Now()}}.matches(n, n.reach(to))
}

// news returns the record that brings the history up to date, or nil.
func (c recheck) news() *record {
	n, file := c.slot.Holder(), c.seen.File
	known := c.history.knows(c.root, c.seen)
	switch {
	case known && (n == nil || n.IsDir() || n.ctime == file.Ctime):
		return nil
	case n.IsDir() && file.Mode.IsDir():
		return found(c.root, c.seen, "")
	case c.mayBe(n) && c.matches(n, len(n.versions)-1):
		return &record{Kind: kindSame, Root: c.root, Subject: newEntry(c.seen.Path, n.id, file)}
	case c.refreshedIndex(n):
		return &record{Kind: kindSame, Root: c.root, Subject: newEntry(c.seen.Path, n.id, file), Altered: true}
	}
	news := found(c.root, c.seen, protocol.ActorOwner)
	news.Altered = known
	return news
}

// mayBe reports whether the file is n, or can stand for it: it is no other known file, and has as many names.
func (c recheck) mayBe(n *Node) bool {
	if n == nil || n.IsDir() || !c.seen.File.Exists() {
		return false
	}
	other := c.history.keys[rootedKey{c.root, c.seen.File.Key}]
	return other == n || (other == nil && c.seen.File.Links == n.links)
}

// repeated returns a kindRepeat if an undo stops at a change of someone else's, but the file is as it was before that change.
func (c recheck) repeated(to Checkpoint) *record {
	n := c.slot.Holder()
	if n == nil || n.IsDir() || !c.history.knows(c.root, c.seen) {
		return nil
	}
	stop, slotStop := n.reach(to), c.slot.reach(to)
	edited := stop > at(n.versions, to) && n.mutated
	replaced := slotStop > at(c.slot.holdings, to) && c.slot.holdings[slotStop].node == n && c.seen.File.Links == 1
	if (!edited && !replaced) || n.versions[stop].altered || (stop < len(n.versions)-1 && !c.matches(n, stop)) {
		return nil
	}
	repeat := func(n *Node, i int) *record {
		return &record{Kind: kindRepeat, Root: c.root, Subject: newEntry(c.seen.Path, n.id, c.seen.File), Offset: int64(i)}
	}
	for i := stop - 1; edited && i >= 0; i-- {
		if c.matches(n, i) {
			return repeat(n, i)
		}
	}
	arrival := c.slot.arrival(n)
	for position, h := range slices.Backward(c.slot.holdings) {
		switch i := c.matchingVersion(h.node); {
		case i < 0:
		case position < arrival && replaced:
			return repeat(h.node, i)
		case position > arrival && edited:
			if since := c.slot.versionBefore(n, h.node, i); since >= 0 && since < stop {
				back := repeat(n, since)
				back.Altered = true
				return back
			}
		}
	}
	return nil
}

// versionBefore is for a file n that has been given the content of version i of another, which once took its place.
// It returns the version of n that undoing the other leads to, or -1 if someone else's work is in between.
func (s *Slot) versionBefore(n, other *Node, i int) int {
	leadsTo := func(goal int) bool { return goal <= i && reachable(other.versions[:i+1], goal, other.repeats) == goal }
	switch arrival := s.arrival(other); {
	case other == n:
		return i
	case arrival <= s.arrival(n):
	case !s.holdings[arrival].found && leadsTo(other.versionAt(s.holdings[arrival].seq)):
		return n.versionAt(s.holdings[arrival].seq)
	// Someone else put it there, so it leads back only through the content at which it proved equal to an earlier file.
	case other.mergedInto != nil && s.arrival(other.mergedInto) < arrival && leadsTo(other.reach(0)):
		return s.versionBefore(n, other.mergedInto, other.mergedInto.versionAt(other.mergedAt))
	}
	return -1
}

// arrival returns the position at which the slot first held n, or -1.
func (s *Slot) arrival(n *Node) int {
	return slices.IndexFunc(s.holdings, func(h holding) bool { return h.node == n })
}

// matchingVersion returns the position of the last version that the file matches, or -1.
// n, which may be nil, counts only if it was worked on and is nowhere now.
func (c recheck) matchingVersion(n *Node) int {
	if n == nil || !n.mutated || n.IsDir() || len(n.names) > 0 {
		return -1
	}
	for i := range slices.Backward(n.versions) {
		if c.matches(n, i) {
			return i
		}
	}
	return -1
}

// matches reports whether the file is a version in all that counts. If the journal lacks
// the version's content and digest, or the file cannot be read, its size and its time have to do.
func (c recheck) matches(n *Node, i int) bool {
	const usualUmask = 0o022
	was, file := n.versions[i].file, c.seen.File
	sameTime := was.Mtime == file.Mtime
	was.Mtime = file.Mtime
	if was.Key != file.Key && was.Mode&^usualUmask == file.Mode { // as a plain copy would be
		was.Mode, was.UID, was.GID = file.Mode, file.UID, file.GID
	}
	if !was.Alike(file) || !n.regular() {
		return was.Alike(file)
	}
	live, err := c.view.Open(c.seen.Path)
	if err != nil {
		return sameTime
	}
	defer live.Close()
	if want := c.history.digests[editionOf{n.id, n.versions[i].edition}]; want != nil {
		sum, err := digestOf(live)
		return err == nil && bytes.Equal(sum, want)
	}
	if stored, _ := c.locate(n, i); stored.live && !stored.whole() {
		return sameTime
	}
	stored, err := c.open(c.root, n, i)
	if err != nil {
		return sameTime
	}
	defer stored.Close()
	return equal(stored.Stream(), live)
}

// equal reports whether two streams can be read to their ends, and hold the same.
func equal(a, b io.Reader) bool {
	const chunk = 1 << 20
	var x, y bytes.Buffer
	for {
		x.Reset()
		y.Reset()
		n, aErr := x.ReadFrom(io.LimitReader(a, chunk))
		_, bErr := y.ReadFrom(io.LimitReader(b, chunk))
		if same := cmp.Or(aErr, bErr) == nil && bytes.Equal(x.Bytes(), y.Bytes()); !same || n < chunk {
			return same
		}
	}
}

// repeat takes in a kindRepeat.
func (h *history) repeat(r *record) {
	n, s, file := h.nodes[r.Subject.Node], h.lookup(r.Root, r.Subject.Path), r.Subject.file()
	if n == nil || s == nil || r.Offset >= int64(len(n.versions)) { // the watcher came in between
		return
	}
	m, earlier := mark{h.segment(), r.seq, true}, n.versions[r.Offset]
	if r.Altered {
		earlier = n.last()
	}
	n.versions = append(n.versions, &version{
		mark: m, file: file, born: n.key != file.Key, edition: earlier.edition, extents: earlier.extents.inherited(), repeats: int(r.Offset) + 1,
	})
	if other := s.Holder(); other != n {
		byMutation := other != nil && !s.holdings[len(s.holdings)-1].found
		s.put(n, m)
		s.holdings[len(s.holdings)-1].merged = byMutation
		if other != nil { // it was n all along, so it has lost nothing
			h.unbind(r.Root, other)
			other.regain(s)
			other.mergedInto, other.mergedAt = n, r.seq
		}
	}
	h.bind(r.Root, n, file)
}
