package journal

import (
	"bytes"
	"cmp"
	"io"
	"path"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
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
	for {
		n, i := c.repeated(to)
		if n == nil {
			return opened, nil
		}
		if err := r.learn(&record{Kind: kindRepeat, Root: root, Subject: newEntry(c.seen.Path, n.id, c.seen.File), Offset: int64(i)}); err != nil {
			return false, err
		}
		opened = true
	}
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

// repeated returns a version that the file is equal to, from before the change of someone else's at which an undo stops.
func (c recheck) repeated(to Checkpoint) (*Node, int) {
	n := c.slot.Holder()
	if n == nil || n.IsDir() || !c.history.knows(c.root, c.seen) {
		return nil, 0
	}
	stop := n.reach(to)
	var replaced []*Node
	if i := c.slot.reach(to); i > at(c.slot.holdings, to) && c.slot.holdings[i].node == n && c.seen.File.Links == 1 {
		replaced = c.slot.predecessors(n)
	}
	edited := stop > at(n.versions, to) && n.mutated
	if (!edited && len(replaced) == 0) || n.versions[stop].altered || (stop < len(n.versions)-1 && !c.matches(n, stop)) {
		return nil, 0
	}
	for i := stop - 1; edited && i >= 0; i-- {
		if c.matches(n, i) {
			return n, i
		}
	}
	for _, earlier := range replaced {
		for i := range slices.Backward(earlier.versions) {
			if c.matches(earlier, i) {
				return earlier, i
			}
		}
	}
	return nil, 0
}

// predecessors returns the files that the slot held before n, that were worked on and are nowhere now. The latest is first.
func (s *Slot) predecessors(n *Node) (earlier []*Node) {
	for _, h := range s.holdings {
		if h.node == n {
			break
		}
		if h.node != nil && h.node.mutated && !h.node.IsDir() && len(h.node.names) == 0 {
			earlier = append(earlier, h.node)
		}
	}
	slices.Reverse(earlier)
	return earlier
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

// refreshedIndex reports whether the file is git's index, and stages what n does. "git status" rewrites the rest.
func (c recheck) refreshedIndex(n *Node) bool {
	if !n.regular() || !c.seen.File.Mode.IsRegular() || !changeset.InGit(c.seen.Path) || path.Base(c.seen.Path) != "index" {
		return false
	}
	stored, _ := c.locate(n, len(n.versions)-1)
	live, err := c.view.Open(c.seen.Path)
	if err != nil {
		return false
	}
	defer live.Close()
	if !stored.whole() {
		return false
	}
	was := staged(stored.Stream())
	return was != nil && bytes.Equal(was, staged(live))
}

// repeat takes in a kindRepeat.
func (h *history) repeat(r *record) {
	n, s, file := h.nodes[r.Subject.Node], h.lookup(r.Root, r.Subject.Path), r.Subject.file()
	if n == nil || s == nil || r.Offset >= int64(len(n.versions)) { // the watcher came in between
		return
	}
	m, earlier := mark{h.segment(), r.seq, true}, n.versions[r.Offset]
	n.versions = append(n.versions, &version{
		mark: m, file: file, born: n.key != file.Key, edition: earlier.edition, extents: earlier.extents.inherited(), repeats: int(r.Offset) + 1,
	})
	if other := s.Holder(); other != n {
		s.put(n, m)
		if other != nil { // it was n all along, so it has lost nothing
			h.unbind(r.Root, other)
			other.regain(s)
		}
	}
	h.bind(r.Root, n, file)
}
