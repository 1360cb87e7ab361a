package export

import (
	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/gate"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// A File is a regular file in a Dir, open to be changed through the gate.
type File struct {
	gate *gate.Gate
	open *confine.File
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(into []byte, offset int64) (int, error) { return f.open.ReadAt(into, offset) }

// WriteAt implements io.WriterAt.
func (f *File) WriteAt(data []byte, offset int64) (int, error) {
	if err := f.apply(&wire.Op{Kind: wire.OpWrite, Offset: offset, Size: int64(len(data)), Data: data}); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Truncate sets the file's size.
func (f *File) Truncate(size int64) error {
	return f.apply(&wire.Op{Kind: wire.OpSetAttr, Flags: wire.SetSize, Size: size})
}

func (f *File) apply(op *wire.Op) error {
	_, err := f.gate.Apply(gate.Unnumbered, op, gate.Subjects{Open: f.open})
	return about("write", f.open.Path, err)
}

// Close releases the file.
func (f *File) Close() error { return f.open.Close() }
