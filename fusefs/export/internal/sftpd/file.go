package sftpd

import (
	"io"
	"os"
	"path"
	"syscall"

	"github.com/pkg/sftp"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/gate"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// A handle is an open file. pkg/sftp closes it.
type handle struct {
	owner *handlers
	file  *confine.File
	gate  *gate.Gate // nil unless it is open for writing
	flags wire.Flags
}

func (h *handlers) Fileread(r *sftp.Request) (io.ReaderAt, error) { return h.OpenFile(r) }

func (h *handlers) Filewrite(r *sftp.Request) (io.WriterAt, error) { return h.OpenFile(r) }

func (h *handlers) OpenFile(r *sftp.Request) (sftp.WriterAtReaderAt, error) {
	if err := h.takeHandle(); err != nil {
		return nil, err
	}
	opened := &handle{owner: h}
	if err := opened.open(r); err != nil {
		_ = opened.Close()
		return nil, status(err)
	}
	return opened, nil
}

func (o *handle) open(r *sftp.Request) (err error) {
	flags := r.Pflags()
	writing := flags.Write || flags.Append || flags.Creat || flags.Trunc
	if id, ok := wire.ParseIDPath(r.Filepath); ok && !writing && o.owner.OpenByID != nil {
		o.file, err = o.owner.OpenByID(id)
		return err
	}
	g, entry, err := o.owner.resolve(r.Filepath)
	if err != nil {
		return err
	}
	defer entry.Dir.Close()
	if !writing {
		o.file, err = entry.Open(os.O_RDONLY)
		return err
	}
	if flags.Creat {
		op := &wire.Op{Kind: wire.OpMake, Name: path.Base(r.Filepath), Mode: wire.Regular | 0o644}
		if flags.Excl {
			op.Flags = wire.Exclusive
		}
		if _, err := g.Apply(gate.Unnumbered, op, gate.Subjects{Name: entry}); err != nil {
			return err
		}
	}
	if o.file, err = g.OpenWrite(entry); err != nil {
		return err
	}
	if o.gate = g; flags.Append {
		o.flags = wire.Append
	}
	if flags.Trunc && o.file.Opened.Size > 0 {
		_, err = g.Apply(gate.Unnumbered, &wire.Op{Kind: wire.OpSetAttr, Flags: wire.SetSize}, gate.Subjects{Open: o.file})
	}
	return err
}

func (o *handle) ReadAt(into []byte, offset int64) (int, error) {
	n, err := o.file.ReadAt(into, offset)
	return n, status(err)
}

func (o *handle) WriteAt(data []byte, offset int64) (int, error) {
	if o.gate == nil {
		return 0, syscall.EBADF
	}
	op := &wire.Op{Kind: wire.OpWrite, Flags: o.flags, Offset: offset, Size: int64(len(data)), Data: data}
	if _, err := o.gate.Apply(gate.Unnumbered, op, gate.Subjects{Open: o.file}); err != nil {
		return 0, status(err)
	}
	return len(data), nil
}

func (o *handle) Close() error {
	o.owner.returnHandle()
	if o.file == nil {
		return nil
	}
	return status(o.file.Close())
}
