package journal

import (
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A history is what a journal's records add up to: each state, at each
// checkpoint, of every file and name that they mention. It holds no content.
type history struct {
	began       int64 // the lease
	tops        map[Root]*slot
	nodes       map[uint64]*node
	keys        map[rootedKey]*node
	lastNode    uint64
	checkpoints []checkpoint
	// end is the checkpoint after the last mutation that was no undo's.
	end int
	// uncut is set if there has been a mutation since the last checkpoint.
	uncut     bool
	pending   *mutation
	lastAt    int64
	kept      map[int64]*keptFile
	unhashed  []int64
	keptBytes int64
	// handedOver is the last pause or resumption. To build on what came before it is no collision.
	handedOver *record
	collisions []collision
}

type rootedKey struct {
	Root
	witness.Key
}

type checkpoint struct {
	name string
	at   int64
}

func newHistory(began int64) *history {
	return &history{
		began: began, tops: map[Root]*slot{}, nodes: map[uint64]*node{}, keys: map[rootedKey]*node{},
		kept: map[int64]*keptFile{}, checkpoints: []checkpoint{{protocol.CheckpointStart, began}},
	}
}

func (h *history) segment() int { return len(h.checkpoints) - 1 }

// add takes in the next record.
func (h *history) add(r *record) {
	switch r.Kind {
	case kindBegin:
		h.begin(r)
	case kindSave:
		h.base(h.pending.victim()).extents.put(extent{start: r.Offset, end: r.Offset + r.Size, data: r.data})
	case kindEnd:
		h.conclude(r)
	case kindFound:
		h.find(r, r.Subject)
	case kindSame:
		n := h.nodes[r.Subject.Node]
		if r.Altered {
			n.versions = append(n.versions, &version{mark: mark{segment: h.segment(), seq: r.seq}, born: true, edition: r.seq})
			h.uncut = true
		}
		n.last().file = r.Subject.file()
		h.bind(r.Root, n, r.Subject.file())
	case kindRemark:
		if r.Op == protocol.ActionPause || r.Op == protocol.ActionResume {
			h.handedOver = r
		}
	case kindSum:
		h.kept[r.Offset].sum = r.Sum
	case kindCheckpoint:
		h.checkpoints, h.uncut = append(h.checkpoints, checkpoint{r.Text, r.At}), false
	default:
	}
	h.lastAt = r.At
}

// lookup returns what is known of a path, or nil.
func (h *history) lookup(root Root, path string) *slot {
	s := h.tops[root]
	if path != "." {
		for name := range strings.SplitSeq(path, "/") {
			s = s.holder().slot(name)
		}
	}
	return s
}

// identify returns the number of the node that an entry is of, which may be a new one.
func (h *history) identify(root Root, seen witness.Entry) uint64 {
	n := h.keys[rootedKey{root, seen.File.Key}]
	if n == nil && seen.File.Mode.IsDir() {
		n = h.lookup(root, seen.Path).directory()
	}
	switch {
	case n != nil && n.id != 0:
		return n.id
	case !seen.File.Exists() || seen.Path == "":
		return 0
	}
	h.lastNode++
	return h.lastNode
}

// knows reports whether an entry tells nothing new.
func (h *history) knows(root Root, seen witness.Entry) bool {
	s := h.lookup(root, seen.Path)
	n := s.holder()
	if s == nil || n == nil {
		return s != nil && !seen.File.Exists()
	}
	return n.key == seen.File.Key && alike(n.last().file, seen.File)
}

// A spot is a name and its file, either of which may be nil.
type spot struct {
	slot *slot
	node *node
}

// reach returns the slot of a path, taking all above it for directories.
func (h *history) reach(root Root, path string, m mark) *slot {
	if h.tops[root] == nil {
		h.tops[root] = &slot{}
	}
	s := h.tops[root]
	if path == "." {
		return s
	}
	for name := range strings.SplitSeq(path, "/") {
		if !s.holder().isDir() {
			dir := s.directory()
			if dir == nil {
				dir = unseenDirectory()
			}
			s.put(dir, m)
		}
		dir := s.holder()
		if s = dir.slots[name]; s == nil {
			if s = (&slot{dir: dir, name: strings.Clone(name)}); dir.slots == nil {
				dir.slots = map[string]*slot{}
			}
			dir.slots[s.name] = s
		}
	}
	return s
}

// find takes in an entry, which may be nil. Whatever is not as remembered is the owner's doing.
func (h *history) find(r *record, seen *entry) (at spot) {
	if seen == nil {
		return at
	}
	if at.node = h.nodes[seen.Node]; seen.Path == "" {
		return at
	}
	m, file := mark{h.segment(), r.seq, true}, seen.file()
	at.slot = h.reach(r.Root, seen.Path, m)
	old := at.slot.holder()
	switch {
	case !file.Exists():
	case at.node == nil:
		at.node = h.newNode(at.slot, seen)
		at.node.versions = []*version{{mark: m, file: file, edition: -r.seq}}
	default:
		h.compare(r, seen.Path, at.node, file)
	}
	if file.Exists() {
		h.bind(r.Root, at.node, file)
	}
	if old != at.node || len(at.slot.holdings) == 0 {
		if at.node.regular() && old.regular() {
			h.collide(r, seen.Path, old, protocol.NoticeOvertaken)
		}
		at.slot.put(at.node, m)
	}
	// A file with one name has been moved here from wherever else it was.
	for at.node != nil && file.Links == 1 && len(at.node.names) > 1 {
		at.node.names[slices.IndexFunc(at.node.names, func(s *slot) bool { return s != at.slot })].put(nil, m)
	}
	return at
}

func (h *history) newNode(in *slot, seen *entry) *node {
	n := in.directory()
	if n == nil || n.id != 0 || !seen.Stat.Mode.IsDir() {
		n = &node{}
	}
	n.id, n.versions, h.nodes[seen.Node], h.lastNode = seen.Node, nil, n, max(h.lastNode, seen.Node)
	return n
}

// bind notes which file on disk a node is.
func (h *history) bind(root Root, n *node, file witness.File) {
	if n.key != file.Key {
		h.unbind(root, n)
		n.key, h.keys[rootedKey{root, file.Key}] = file.Key, n
	}
	n.links, n.ctime = file.Links, file.Ctime
}

func (h *history) unbind(root Root, n *node) {
	if key := (rootedKey{root, n.key}); h.keys[key] == n {
		delete(h.keys, key)
	}
	n.key = witness.Key{}
}

// compare gives a node a version of the owner's if file is not as remembered.
func (h *history) compare(r *record, path string, n *node, file witness.File) {
	last, m := n.last(), mark{h.segment(), r.seq, true}
	reborn := n.isDir() && len(n.names) == 0 && n.key != file.Key
	if reborn {
		n.empty(m)
	}
	if n.isDir() && last.file.Mtime != file.Mtime {
		if last.file.Mtime = file.Mtime; !last.found {
			n.stirred = m.segment + 1
		}
	}
	if alike(last.file, file) && !reborn && !r.Altered {
		return
	}
	next := &version{mark: m, file: file, edition: -r.seq}
	if file.Size == last.file.Size && file.Mtime == last.file.Mtime && !r.Altered {
		next.edition, next.extents = last.edition, last.extents.inherited()
	} else if n.regular() {
		h.collide(r, path, n, protocol.NoticeOvertaken)
	}
	if len(n.versions) > 1 && last.found && last.segment == m.segment && len(last.extents) == 0 {
		n.versions = n.versions[:len(n.versions)-1]
	}
	n.versions = append(n.versions, next)
	if n.isDir() {
		return
	}
	// What the owner has worked on stays where the owner knew it.
	for _, s := range slices.Clone(n.names) {
		if !s.holdings[len(s.holdings)-1].found {
			s.put(n, m)
		}
	}
	n.claimed = m.seq
}

// empty notes that a directory has been made anew, with nothing in it.
func (n *node) empty(m mark) {
	m.found = true
	for _, s := range n.slots {
		if s.holder() != nil {
			s.put(nil, m)
		}
	}
}
