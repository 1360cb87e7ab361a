package journal

import (
	"bytes"
	"encoding/binary"
	"io"
	"path"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
)

// refreshedIndex reports whether the file is git's index, and stages what n does. "git status" rewrites the rest.
func (c recheck) refreshedIndex(n *Node) bool {
	if !n.regular() || !c.seen.File.Mode.IsRegular() || !changeset.InGit(c.seen.Path) || path.Base(c.seen.Path) != "index" {
		return false
	}
	// The journal lacks what an undo wrote or a refresh left. Either stages the same as a version before it.
	for i, v := range slices.Backward(n.versions) {
		if stored, kept := c.locate(n, i); v.file.Size > 0 && (stored.whole() || kept != 0) {
			return c.stagesAs(n, i)
		}
	}
	return false
}

func (c recheck) stagesAs(n *Node, i int) bool {
	stored, err := c.open(c.root, n, i)
	if err != nil {
		return false
	}
	defer stored.Close()
	live, err := c.view.Open(c.seen.Path)
	if err != nil {
		return false
	}
	defer live.Close()
	was := staged(stored.Stream())
	return was != nil && bytes.Equal(was, staged(live))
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
