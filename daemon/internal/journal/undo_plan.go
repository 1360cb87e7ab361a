package journal

import (
	"path"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
)

// A plan is what an undo is to change.
type plan struct {
	// chosen holds the slots that are to get what they held, and files the nodes that are to become what they were.
	chosen map[*slot]bool
	files  map[*node]bool
	// order has the chosen slots, those of a directory after the one that it belongs in.
	order []*slot
	// homes says where each directory belongs, and wanted how many chosen slots each node is missing from.
	homes  map[*node]*slot
	wanted map[*node]int
	// original holds the nodes that were in the tree at the checkpoint.
	original map[*node]bool
	matched  map[changeset.Place]bool
	spared   map[string]sparing // by git directory
}

// want returns what a slot is to hold.
func (u *undoing) want(s *slot) *node { return s.holdings[reachable(s.holdings, u.to)].node }

// target returns the position of the version that a node is to have.
func (u *undoing) target(n *node) int { return reachable(n.versions, u.to) }

// withheld reports whether the owner has worked on what a slot is to hold, since it left there.
func (u *undoing) withheld(s *slot) bool {
	i := reachable(s.holdings, u.to)
	return i+1 < len(s.holdings) && s.holdings[i].node.claimed > s.holdings[i+1].seq
}

type planner struct {
	*undoing
	plan
	filter changeset.Filter
	// unsettled has all slots that differ, in order, and involving those that hold a node or are to.
	unsettled []*slot
	involving map[*node][]*slot
}

func (u *undoing) makePlan(filter changeset.Filter) plan {
	p := &planner{undoing: u, filter: filter, involving: map[*node][]*slot{}, plan: plan{
		chosen: map[*slot]bool{}, files: map[*node]bool{u.top: filter.Selects(u.root.Resource, ".")}, homes: map[*node]*slot{u.top: nil},
		wanted: map[*node]int{}, original: map[*node]bool{}, matched: map[changeset.Place]bool{}, spared: map[string]sparing{},
	}}
	p.walkOriginal(u.top)
	var picked []*slot
	p.walkWanted(u.top, ".", &picked)
	p.walkPresent(u.top, ".", &picked)
	// A file that was moved is taken from one place and put in another, or neither.
	for ; len(picked) > 0; picked = picked[1:] {
		if s := picked[0]; !p.chosen[s] {
			p.chosen[s] = true
			picked = append(append(picked, p.involving[s.holder()]...), p.involving[u.want(s)]...)
		}
	}
	for _, s := range p.unsettled {
		if n := u.want(s); p.chosen[s] && n != nil && !u.withheld(s) {
			p.order, p.files[n] = append(p.order, s), true
			p.wanted[n]++
		}
	}
	return p.plan
}

func (p *planner) walkOriginal(dir *node) {
	p.original[dir] = true
	for _, s := range dir.slots {
		if n := s.met(span{p.to, p.history.segment() + 1}); n != nil && !p.original[n] {
			p.walkOriginal(n)
		}
	}
}

// selects reports whether the filter has a path, and notes if something was done there.
func (p *planner) selects(rel string, s *slot) bool {
	for _, place := range p.filter {
		if n := s.holder(); place.Holds(p.root.Resource, rel) && (len(s.holdings) > 1 || (n != nil && n.mutated)) {
			p.matched[place] = true
		}
	}
	return p.filter.Selects(p.root.Resource, rel) || strings.HasPrefix(s.name, parkedPrefix)
}

func (p *planner) involve(n *node, s *slot) {
	if n != nil {
		p.involving[n] = append(p.involving[n], s)
	}
}

func (p *planner) walkWanted(dir *node, at string, picked *[]*slot) {
	for _, s := range dir.sorted() {
		n, rel := p.want(s), path.Join(at, s.name)
		selected := p.selects(rel, s)
		if n != s.holder() {
			p.unsettled = append(p.unsettled, s)
			if p.involve(n, s); selected {
				*picked = append(*picked, s)
			}
		}
		if n != nil && selected {
			p.files[n] = true
		}
		// What the task removed from a directory comes back even if the owner has removed that since.
		if n == nil && s.holder() == nil && p.original[s.directory()] && s.holdings[len(s.holdings)-1].found {
			n = s.directory()
		}
		if _, seen := p.homes[n]; n.isDir() && !seen {
			p.homes[n] = s
			p.walkWanted(n, rel, picked)
		}
	}
}

func (p *planner) walkPresent(dir *node, at string, picked *[]*slot) {
	for _, s := range dir.slots {
		n, rel := s.holder(), path.Join(at, s.name)
		selected := p.selects(rel, s)
		if n != nil && n != p.want(s) {
			if p.involve(n, s); selected {
				*picked = append(*picked, s)
			}
		} else if n != nil && selected {
			p.files[n] = true
		}
		if n.isDir() && s.name == ".git" {
			p.spareRepository(n, rel)
		}
		if n.isDir() {
			p.walkPresent(n, rel, picked)
		}
	}
}
