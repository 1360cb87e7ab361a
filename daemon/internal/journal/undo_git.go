package journal

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"

	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
)

// A sparing says how much of a repository an undo leaves alone. It still brings back what is missing there.
type sparing uint8

const (
	// The owner has used it since, and a commit or an index of theirs can rest on the task's objects.
	spareObjects sparing = iota + 1
	// The task made it, or the owner has built on the task's work in it: half an undo would match neither.
	spareAll
)

func (p *planner) spareRepository(dir *node, rel string) {
	view, err := p.view(p.root)
	if err != nil {
		return
	}
	since := p.history.checkpoints[min(p.to, p.history.segment())].at
	scan(view, rel, func(seen witness.Entry) bool {
		s := p.history.lookup(p.root, seen.Path)
		if n := s.holder(); seen.File.Mode.IsDir() || seen.File.Mtime < since || (n != nil && !n.last().found) {
			return true
		}
		if p.spared[rel] = spareObjects; !p.original[dir] || (s != nil && !strings.HasSuffix(seen.Path, "/index") && p.superseded(s)) {
			p.spared[rel] = spareAll
		}
		return p.spared[rel] != spareAll
	})
}

// superseded reports whether the owner has changed a slot or its file after a mutation that is to be undone.
func (u *undoing) superseded(s *slot) bool {
	now := span{u.to, u.history.segment() + 1}
	n := s.holder()
	return s.met(now) != u.want(s) || (n != nil && before(n.versions, now) != u.target(n))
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

// refreshed reports whether two git indexes stage the same. "git status" rewrites the rest.
func refreshed(was, now io.Reader) bool {
	a, b := staged(was), staged(now)
	return a != nil && bytes.Equal(a, b)
}

// staged returns the modes, hashes, flags and names in an index of version 2 or 3 with SHA-1, or else nil.
func staged(index io.Reader) (entries []byte) {
	const header, modeAt, hashAt, flagsAt, extended = 12, 24, 40, 60, 0x40
	data, err := io.ReadAll(io.LimitReader(index, smallFile))
	if err != nil || len(data) < header || (string(data[:8]) != "DIRC\x00\x00\x00\x02" && string(data[:8]) != "DIRC\x00\x00\x00\x03") {
		return nil
	}
	entries = bytes.Clone(data[8:header])
	for count, rest := binary.BigEndian.Uint32(data[8:]), data[header:]; count > 0; count-- {
		nameAt := flagsAt + 2
		if len(rest) > nameAt && rest[flagsAt]&extended != 0 {
			nameAt += 2
		}
		name := bytes.IndexByte(rest[min(nameAt, len(rest)):], 0)
		size := (nameAt + name + 8) &^ 7
		if name <= 0 || size > len(rest) {
			return nil
		}
		entries, rest = append(append(entries, rest[modeAt:modeAt+4]...), rest[hashAt:size]...), rest[size:]
	}
	return entries
}
