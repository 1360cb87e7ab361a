package journal

import (
	"bytes"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
)

const (
	// The journal has all the content of a file up to smallFile, before and after, so
	// that it needs nothing of the source. Of a larger one it saves the blocks that are destroyed.
	smallFile = witness.SmallFile
	block     = 64 << 10
	maxData   = 4 << 20
	// What is written is not needed for an undo, so it is stored only while the journal is below this, and half its limit.
	maxOptional = 1 << 30
)

// preserve saves what the pending mutation would destroy, and reports whether it did so by keeping the file.
func (r *recorder) preserve(m *witness.Mutation) (kept bool, err error) {
	pending := r.history.pending
	r.saveMoved(m)
	victim := pending.victim()
	if !victim.regular() || (!pending.removes() && !pending.changesContent()) {
		return false, nil
	}
	base := r.history.base(victim)
	if base == nil {
		return false, nil
	}
	gaps := base.unsaved(pending.endangered(m.Ranges))
	// The link also keeps the extended attributes of a file of the owner's. One with another name could go on changing.
	wanted := len(gaps) > 0 || (victim.versions[0].found && victim.lastKept() == 0)
	switch {
	case wanted && pending.removes() && victim.links == 1 && r.hasRoom(victim.last().file.Size) && m.Link(r.keptPath(pending.seq)) == nil:
		r.linked.Store(true)
		return true, nil
	case len(gaps) == 0:
		return false, nil
	case !r.hasRoom(gaps.bytes()):
		return false, errFull
	}
	return false, r.save(m.Open, gaps, false)
}

// saveMoved saves a small file that is renamed, if it can. The rename destroys nothing,
// but the owner may edit the file afterwards, and then ask for the earlier version.
func (r *recorder) saveMoved(m *witness.Mutation) {
	n := r.history.pending.subject.node
	if m.Op != witness.Rename || !n.regular() || r.root.Copy {
		return
	}
	base := r.history.base(n)
	if base == nil || base.file.Size > smallFile {
		return
	}
	if gaps := base.unsaved(nil); len(gaps) > 0 && r.hasSpareRoom(gaps.bytes()) {
		_ = r.save(m.OpenMoved, gaps, true)
	}
}

// endangered returns the ranges to save. Those of a rewrite are too many to be in its record.
func (m *mutation) endangered(rewritten []witness.Range) []witness.Range {
	if m.Op == witness.Rewrite {
		return append(slices.Clip(rewritten), witness.Range{Start: m.Offset, End: beyond})
	}
	start, end := m.destroys()
	return []witness.Range{{Start: start, End: end}}
}

// unsaved returns what the journal lacks of the blocks that hold some ranges, or of all of a small file.
func (v *version) unsaved(ranges []witness.Range) (gaps extents) {
	size, done := v.file.Size, int64(0)
	if size <= smallFile {
		return v.extents.gaps(0, size)
	}
	for _, r := range ranges {
		if end := min(r.End, size); r.Start < end {
			start := max(done, r.Start-r.Start%block)
			done = min(size, end+block-1-(end+block-1)%block)
			gaps = append(gaps, v.extents.gaps(start, done)...)
		}
	}
	return gaps
}

func (r *recorder) save(open func() (*os.File, error), gaps extents, moved bool) error {
	file, err := open()
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := make([]byte, min(maxData, gaps.bytes()))
	for _, gap := range gaps {
		for offset := gap.start; offset < gap.end; {
			var data []byte
			size := holeAt(file, offset, gap.end)
			if size == 0 {
				size = min(maxData, gap.end-offset)
				// If the owner has just shortened the file, the rest was not this mutation's to lose.
				n, err := file.ReadAt(buffer[:size], offset)
				if clear(buffer[n:size]); err != nil && !isEOF(err) {
					return err
				}
				if len(bytes.TrimLeft(buffer[:size], "\x00")) > 0 {
					data = buffer[:size]
				}
			}
			if err := r.keepHeadroom(true, len(data)); err != nil {
				return err
			}
			if err := r.append(&record{Kind: kindSave, Offset: offset, Size: size, Moved: moved}, data); err != nil {
				return err
			}
			offset += size
		}
	}
	return nil
}

// holeAt returns how much of a range is a hole at its start.
func holeAt(file *os.File, start, end int64) int64 {
	switch data, err := file.Seek(start, unix.SEEK_DATA); {
	case errors.Is(err, unix.ENXIO):
		return end - start
	case err != nil:
		return 0
	default:
		return min(data, end) - start
	}
}
