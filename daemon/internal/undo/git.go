package undo

import (
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
)

// A sparing says how much of a repository an undo leaves alone. It still brings back what is missing there.
type sparing uint8

const (
	// The owner has used it since, and a commit or an index of theirs can rest on the task's objects.
	spareObjects sparing = iota + 1
	// The task made it, or the owner has built on the task's work in it: half an undo would match neither.
	spareAll
)

func (p *planner) spareRepository(dir *journal.Node, rel string) {
	since := p.history.Time(p.to)
	for seen := range journal.Scan(p.view, rel) {
		s := p.history.Lookup(p.root, seen.Path)
		if n := s.Holder(); seen.File.Mode.IsDir() || seen.File.Mtime < since || (n != nil && n.AsRecorded()) {
			continue
		}
		p.spared[rel] = spareObjects
		if !p.original[dir] || (s != nil && !strings.HasSuffix(seen.Path, "/index") && s.Superseded(p.to)) {
			p.spared[rel] = spareAll
			return
		}
	}
}

// spares returns the sparing that covers a path, or zero.
func (p *plan) spares(rel string) sparing {
	for repository, how := range p.spared {
		if below, inside := strings.CutPrefix(rel+"/", repository+"/"); inside && (how == spareAll || strings.Contains("/"+below, "/objects/")) {
			return how
		}
	}
	return 0
}
