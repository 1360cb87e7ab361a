package gate

import (
	"cmp"
	"errors"
	"io"
	"syscall"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

var errChangedMeanwhile = errors.New("the file was changed meanwhile")

// A Rewrite is the new content of a file, and the pieces in which that differs from the old.
type Rewrite struct {
	Content io.ReaderAt
	Pieces  []Piece
}

// A Piece is a range of the new content.
type Piece struct {
	witness.Range
	Zeros bool
}

// An unchanged is the error of a mutation that has left its file as it was.
type unchanged struct{ error }

func (u unchanged) Unwrap() error { return u.error }

// describe fills in what a journal is told of a rewrite to the given size.
func (r *Rewrite) describe(told *witness.Mutation, size int64) {
	told.Op, told.Offset = witness.Rewrite, size
	for _, p := range r.Pieces {
		told.Ranges, told.Size = append(told.Ranges, p.Range), told.Size+p.End-p.Start
	}
	if size <= witness.SmallFile {
		data := make([]byte, size)
		if n, _ := r.Content.ReadAt(data, 0); n == len(data) {
			told.Data = data
		}
	}
}

// rewrite first does all that needs room and can be taken back. Only then does it overwrite anything.
func (m *mutation) rewrite() error {
	was, err := m.Open.Stat()
	if err == nil && (was.Size != m.Open.Opened.Size || was.Mtime != m.Open.Opened.Mtime) {
		err = errChangedMeanwhile
	}
	if err != nil {
		return unchanged{err}
	}
	return m.changeContent(func() error {
		err := m.reserve()
		if err == nil {
			err = m.writePieces(was.Size, m.op.Size)
		}
		if err != nil {
			return m.takeBack(was, err)
		}
		if err := m.writePieces(0, was.Size); err != nil {
			return err
		}
		return m.Open.Truncate(m.op.Size)
	})
}

// takeBack ends a rewrite that failed before it overwrote anything. The truncation also frees what was reserved past the end.
func (m *mutation) takeBack(was confine.Stat, cause error) error {
	if cmp.Or(m.Open.Truncate(was.Size), m.Open.SetTimes(nil, &was.Mtime)) != nil {
		return cause
	}
	if was.Mode&wire.SetID != 0 && m.Open.Chmod(was.Mode) != nil { // the attempt has cleared those bits
		return cause
	}
	return unchanged{cause}
}

// reserve allocates the blocks that are to be written, where the filesystem can.
func (m *mutation) reserve() error {
	for _, p := range m.Rewrite.Pieces {
		if p.Zeros {
			continue
		}
		if err := m.Open.Allocate(wire.KeepSize, p.Start, p.End-p.Start); errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
			return err
		}
	}
	return nil
}

// writePieces writes as much of each piece as lies between two offsets.
func (m *mutation) writePieces(from, to int64) error {
	for _, p := range m.Rewrite.Pieces {
		start, end := max(p.Start, from), min(p.End, to)
		if start >= end || (p.Zeros && m.Open.Allocate(wire.PunchHole, start, end-start) == nil) {
			continue
		}
		buffer := make([]byte, min(end-start, wire.MaxWrite))
		if _, err := io.CopyBuffer(io.NewOffsetWriter(m.Open, start), io.NewSectionReader(m.Rewrite.Content, start, end-start), buffer); err != nil {
			return err
		}
	}
	return nil
}
