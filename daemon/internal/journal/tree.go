package journal

import (
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
)

// A mark says when a state of a file or a name began.
//
// Checkpoints cut a history into segments, and checkpoint N is the start of
// segment N. Of what is done in one segment only the last state is remembered,
// unless the owner came in between.
type mark struct {
	segment int
	seq     int64
	// found is set for a state that no recorded mutation led to. The first
	// state of a list holds for all earlier times, and any later one is the owner's doing.
	found bool
}

func (m mark) when() mark { return m }

type marked interface{ when() mark }

// at returns the position of the state at a checkpoint.
func at[T marked](states []T, checkpoint int) int {
	i := len(states) - 1
	for i > 0 && states[i].when().segment >= checkpoint {
		i--
	}
	return i
}

// reachable is at, but goes back past nothing that the owner has done.
func reachable[T marked](states []T, checkpoint int) int {
	i := len(states) - 1
	for i > 0 && states[i].when().segment >= checkpoint && !states[i].when().found {
		i--
	}
	return i
}

// A span runs from one checkpoint to another.
type span struct{ from, to int }

// before returns the position of the state that the span's first mutation met, or else of its last.
func before[T marked](states []T, s span) int {
	for i, state := range states {
		if m := state.when(); !m.found && s.from <= m.segment && m.segment < s.to {
			return max(0, i-1)
		}
	}
	return at(states, s.to)
}

// A node is a file, under whatever names. One that is removed and restored stays the same node.
type node struct {
	id       uint64 // zero for a directory that is known only as part of a path
	versions []*version
	slots    map[string]*slot // of a directory: the names that anything is known of
	names    []*slot          // that hold it now
	mutated  bool

	// These are as last seen.
	key   witness.Key
	links uint32
	ctime int64
	// claimed is the record at which the owner last changed it or took a name from it.
	claimed int64
	// worked is the checkpoint after the last mutation of it, or of anything below it.
	worked int
	// placed is the checkpoint after the owner last gave it a name.
	placed int
	// stirred is the checkpoint after the owner last changed a directory that a mutation had.
	stirred int
}

// A version is one state of a node.
type version struct {
	mark
	file witness.File
	// born is set if the node did not exist just before.
	born bool
	// edition changes with the content. It is the number of the record that wrote it, or less than zero by that which found it.
	edition int64
	// extents hold part or all of its content. The rest is as in the next
	// version: a mutation saves what it destroys. The last version's is on disk.
	extents extents
	// kept numbers the file that the node has been since it lost its last name.
	kept int64
}

func (n *node) last() *version { return n.versions[len(n.versions)-1] }

func (n *node) isDir() bool { return n != nil && n.last().file.Mode.IsDir() }

func (n *node) regular() bool { return n != nil && n.last().file.Mode.IsRegular() }

// slot returns what is known of a name in n, which may be nil.
func (n *node) slot(name string) *slot {
	if n == nil {
		return nil
	}
	return n.slots[name]
}

// sorted returns a directory's slots by name.
func (n *node) sorted() (slots []*slot) {
	for _, name := range slices.Sorted(maps.Keys(n.slots)) {
		slots = append(slots, n.slots[name])
	}
	return slots
}

// path returns a path that leads to n now, or nothing.
func (n *node) path() string {
	for _, s := range n.names {
		if rel := s.path(); rel != "" {
			return rel
		}
	}
	return ""
}

// contains reports whether dir is n, or is now below it.
func (n *node) contains(dir *node) bool {
	for dir != n && dir != nil && len(dir.names) > 0 {
		dir = dir.names[0].dir
	}
	return dir == n
}

func unseenDirectory() *node {
	return &node{versions: []*version{{mark: mark{found: true}, file: witness.File{Mode: fs.ModeDir | 0o755}}}}
}

// alike reports whether nothing in two descriptions tells of a change. The
// ctime also moves with a file's links, so it is left out.
func alike(a, b witness.File) bool {
	return a.Mode == b.Mode && a.Mtime == b.Mtime && a.UID == b.UID && a.GID == b.GID && a.Target == b.Target && (a.Size == b.Size || a.Mode.IsDir())
}

// A slot is a name in a directory.
type slot struct {
	dir      *node // nil for a root's
	name     string
	holdings []holding
}

// A holding is one state of a slot.
type holding struct {
	mark
	node *node // nil if the name is free
}

// holder returns what a slot, which may be nil, holds now.
func (s *slot) holder() *node {
	if s == nil || len(s.holdings) == 0 {
		return nil
	}
	return s.holdings[len(s.holdings)-1].node
}

// met returns what the slot held before the mutations of a span, which may have been to a file that the owner then replaced.
func (s *slot) met(during span) *node {
	i := before(s.holdings, during)
	for _, h := range s.holdings[min(i, at(s.holdings, during.from)):i] {
		if h.node != nil && h.node.worked > during.from && len(h.node.names) == 0 {
			return h.node
		}
	}
	return s.holdings[i].node
}

// path returns the slot's path now, or nothing if its directory is not in the tree.
func (s *slot) path() string {
	if s.dir == nil {
		return "."
	}
	if parent := s.dir.path(); parent != "" {
		return path.Join(parent, s.name)
	}
	return ""
}

// directory returns the node that a directory seen in the slot is: the one
// that is there, or one that was and is nowhere now. Directories are alike, and are told apart by their places.
func (s *slot) directory() *node {
	if s == nil {
		return nil
	}
	if s.holder().isDir() {
		return s.holder()
	}
	for _, h := range s.holdings {
		if h.node.isDir() && len(h.node.names) == 0 {
			return h.node
		}
	}
	return nil
}

// forget drops a slot that has held nothing at any checkpoint.
func (s *slot) forget() {
	if s.dir != nil && !slices.ContainsFunc(s.holdings, func(h holding) bool { return h.node != nil }) {
		delete(s.dir.slots, s.name)
	}
}

// put makes the slot hold n, which may be nil.
func (s *slot) put(n *node, m mark) {
	if n.isDir() {
		if n.contains(s.dir) { // the owner has turned two directories inside out
			n = unseenDirectory()
		} else if len(n.names) > 0 && n.names[0] != s {
			n.names[0].put(nil, m)
		}
	}
	if old := s.holder(); old != nil {
		if old.names = slices.DeleteFunc(old.names, func(name *slot) bool { return name == s }); m.found {
			old.claimed, old.stirred = m.seq, m.segment+1
		}
	}
	if n != nil {
		if n.names = append(n.names, s); m.found && len(s.holdings) > 0 {
			n.placed = m.segment + 1
		}
	}
	if last := len(s.holdings) - 1; last > 0 && s.holdings[last].segment == m.segment && s.holdings[last].found == m.found {
		s.holdings[last].node = n
		return
	}
	s.holdings = append(s.holdings, holding{m, n})
}
