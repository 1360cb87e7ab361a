package export

import (
	"bytes"
	"errors"
	"io"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/gate"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// Content is compared, and left out as a hole, in blocks of this size.
const block = 4096

var zeros [block]byte

func isZero(data []byte) bool { return bytes.Equal(data, zeros[:len(data)]) }

// Create makes a file that only its owner may use, and fails if the name is taken.
// Blocks of zeros become holes. A file that cannot be filled is removed again.
func (d *Dir) Create(path string, content io.Reader) error {
	file, err := d.edit(path, &wire.Op{Kind: wire.OpMake, Flags: wire.Exclusive, Mode: wire.Regular | 0o600})
	if err != nil {
		return err
	}
	if err := errors.Join(file.fill(content), file.Close()); err != nil {
		return errors.Join(err, d.Remove(path))
	}
	return nil
}

// fill gives an empty file its content.
func (f *File) fill(content io.Reader) error {
	var buffer bytes.Buffer
	var size, written int64
	for {
		buffer.Reset()
		n, err := buffer.ReadFrom(io.LimitReader(content, wire.MaxWrite))
		if err != nil {
			return err
		}
		for _, r := range differing(nil, size, buffer.Bytes(), nil) {
			if _, err := f.WriteAt(buffer.Bytes()[r.Start-size:r.End-size], r.Start); err != nil {
				return err
			}
			written = r.End
		}
		if size += n; n < wire.MaxWrite {
			break
		}
	}
	if written < size {
		return f.Truncate(size)
	}
	return nil
}

// Rewrite gives a regular file the first size bytes of want. It works in place and only where the two
// differ, so the file keeps its other names, its extended attributes and its holes. A file that is
// already so is not touched. Room is set aside first, so a full disk leaves the file as it was.
func (d *Dir) Rewrite(path string, want io.ReaderAt, size int64) error {
	return d.RewriteRanges(path, want, size, []witness.Range{{End: size}})
}

// RewriteRanges is Rewrite for a file that can differ from want only in its size and in
// the given ranges, which are in order.
func (d *Dir) RewriteRanges(path string, want io.ReaderAt, size int64, ranges []witness.Range) (err error) {
	file, err := d.Edit(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	rewrite := &gate.Rewrite{Content: want}
	wanted, had := make([]byte, min(size, wire.MaxWrite)), make([]byte, min(size, wire.MaxWrite))
	for _, r := range ranges {
		for offset := r.Start; offset < r.End; offset += wire.MaxWrite {
			length := min(wire.MaxWrite, r.End-offset)
			if n, err := want.ReadAt(wanted[:length], offset); int64(n) < length {
				return err
			}
			n, err := file.ReadAt(had[:length], offset)
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			rewrite.Pieces = differing(rewrite.Pieces, offset, wanted[:length], had[:n])
		}
	}
	if len(rewrite.Pieces) == 0 && file.open.Opened.Size == size {
		return nil
	}
	_, err = d.gate.Apply(gate.Unnumbered, &wire.Op{Kind: wire.OpSetAttr, Flags: wire.SetSize, Size: size}, gate.Subjects{Open: file.open, Rewrite: rewrite})
	return about("rewrite", path, err)
}

// differing adds the blocks in which want is not as have. Both begin at offset, and have goes on with zeros.
func differing(pieces []gate.Piece, offset int64, want, have []byte) []gate.Piece {
	for len(want) > 0 {
		n := min(len(want), block-int(offset%block))
		shared := min(n, len(have))
		if !bytes.Equal(want[:shared], have[:shared]) || !isZero(want[shared:n]) {
			next := gate.Piece{Range: witness.Range{Start: offset, End: offset + int64(n)}, Zeros: isZero(want[:n])}
			if last := len(pieces) - 1; last >= 0 && pieces[last].End == offset && pieces[last].Zeros == next.Zeros {
				pieces[last].End = next.End
			} else {
				pieces = append(pieces, next)
			}
		}
		offset, want, have = offset+int64(n), want[n:], have[shared:]
	}
	return pieces
}
