package journal

import (
	"cmp"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// Few programs save a file in place. They rename a new one over it, or remove or rename it and then write a new
// one. To the user it is still the same file, so the new one joins the lineage of the old.

// Lineage is shared by a file and those that were saved in its place.
func (n *Node) Lineage() uint64 { return cmp.Or(n.succeeds, n.id) }

// passing reports whether a file has been made since the last checkpoint, and stands in for no older one.
func (h *history) passing(n *Node) bool { return n.succeeds == 0 && !h.frozen(n.versions[0]) }

// vacate notes that a mutation takes a file, which may be nil, from a slot.
func (h *history) vacate(s *Slot, n *Node) {
	if n.regular() && !h.passing(n) {
		s.vacatedBy = n.Lineage()
	}
}

// succeed makes a new file the next version of the one that has left its slot.
func (h *history) succeed(m *mutation, n *Node, s *Slot) {
	if m.Actor == protocol.ActorUndo || !n.regular() || !h.passing(n) {
		return
	}
	n.succeeds = s.vacatedBy
	if n.succeeds == 0 && m.Actor == protocol.ActorApply {
		n.succeeds = h.renamedInReview(m.Root, m.victimEntry().Path)
	}
	if n.succeeds != 0 {
		h.latest[n.succeeds] = n
	}
}

// renamedInReview returns the lineage of the source's file that the task of a review renamed to a path, or zero.
// An apply removes that file and writes a new one, so its own mutations do not tell.
func (h *history) renamedInReview(source Root, path string) uint64 {
	n := h.lookup(Root{Resource: source.Resource, Copy: true}, path).Holder()
	if n == nil || h.nodes[n.Lineage()] == nil {
		return 0
	}
	if s := h.nodes[n.Lineage()].home.counterpart(h.tops[source]); s != nil {
		return s.vacatedBy
	}
	return 0
}

// counterpart returns the slot that has the same first path below another top, or nil.
func (s *Slot) counterpart(top *Slot) *Slot {
	switch {
	case s == nil:
		return nil
	case s.dir == nil:
		return top
	}
	return s.dir.home.counterpart(top).Directory().slot(s.name)
}
