package undo

import (
	"bufio"
	"slices"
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
	since, repacked := p.history.Time(p.to), false
	for seen := range journal.Scan(p.view, rel) {
		s := p.history.Lookup(p.root, seen.Path)
		if n := s.Holder(); seen.File.Mode.IsDir() || seen.File.Mtime < since || (n != nil && n.AsRecorded()) {
			continue
		}
		p.spared[rel], repacked = spareObjects, repacked || seen.Path == rel+"/packed-refs"
		if !p.original[dir] || (s != nil && !strings.HasSuffix(seen.Path, "/index") && s.Superseded(p.to)) {
			p.spared[rel] = spareAll
			return
		}
	}
	if repacked && p.packedAway(rel) {
		p.spared[rel] = spareAll
	}
}

// packedAway reports whether git has moved a ref that the task wrote into packed-refs, where no undo can take it back.
func (p *planner) packedAway(gitDir string) bool {
	file, err := p.view.Open(gitDir + "/packed-refs")
	if err != nil {
		return false
	}
	defer file.Close()
	packed := map[string]bool{}
	for lines := bufio.NewScanner(file); lines.Scan(); {
		_, name, _ := strings.Cut(lines.Text(), " ")
		packed[name] = true
	}
	onlyPacked := func(name string) bool {
		_, err := p.view.Look(gitDir + "/" + name)
		return packed[name] && err != nil
	}
	var holds func(dir *journal.Node, prefix string) bool
	holds = func(dir *journal.Node, prefix string) bool {
		return dir != nil && slices.ContainsFunc(dir.Slots(), func(s *journal.Slot) bool {
			return (s.Filled(p.to) && onlyPacked(prefix+s.Name())) || holds(s.Directory(), prefix+s.Name()+"/")
		})
	}
	return holds(p.history.Lookup(p.root, gitDir+"/refs").Directory(), "refs/")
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
