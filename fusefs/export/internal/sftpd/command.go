package sftpd

import (
	"syscall"

	"github.com/pkg/sftp"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

func (h *handlers) Filecmd(r *sftp.Request) error {
	switch r.Method {
	case "Setstat":
		return status(h.setstat(r))
	case "Mkdir":
		return status(h.applyAt(r.Filepath, &wire.Op{Kind: wire.OpMake, Mode: wire.Directory | h.turn.perm(0o755)}))
	case "Symlink": // Filepath is the link's content, and Target its name
		return status(h.applyAt(r.Target, &wire.Op{Kind: wire.OpMake, Mode: wire.Symlink | 0o777, Target: r.Filepath}))
	case "Remove":
		return status(h.applyAt(r.Filepath, &wire.Op{Kind: wire.OpUnlink}))
	case "Rmdir":
		return status(h.applyAt(r.Filepath, &wire.Op{Kind: wire.OpRmdir}))
	case "Rename": // SFTP's own rename never replaces
		return status(h.applyBetween(r, &wire.Op{Kind: wire.OpRename, Flags: wire.Exclusive}))
	case "Link":
		return status(h.applyBetween(r, &wire.Op{Kind: wire.OpLink}))
	}
	return sftp.ErrSSHFxOpUnsupported
}

func (h *handlers) PosixRename(r *sftp.Request) error {
	return status(h.applyBetween(r, &wire.Op{Kind: wire.OpRename}))
}

func (h *handlers) applyAt(name string, op *wire.Op) error {
	g, rel, err := h.split(name)
	if err != nil {
		return err
	}
	return g.ApplyAt(rel, op)
}

func (h *handlers) applyBetween(r *sftp.Request, op *wire.Op) error {
	g, from, err := h.split(r.Filepath)
	if err != nil {
		return err
	}
	other, to, err := h.split(r.Target)
	if err != nil {
		return err
	}
	if g != other {
		return syscall.EXDEV
	}
	return g.ApplyBetween(from, to, op)
}

func (h *handlers) setstat(r *sftp.Request) error {
	attrs, given := r.Attributes(), r.AttrFlags()
	if attrs == nil {
		return syscall.EINVAL
	}
	op := &wire.Op{Kind: wire.OpSetAttr}
	if given.Size {
		op.Flags, op.Size = wire.SetSize, int64(attrs.Size)
	}
	if given.Permissions {
		op.Flags, op.Mode = op.Flags|wire.SetMode, wire.Mode(attrs.Mode)
	}
	if given.Acmodtime {
		op.Flags |= wire.SetAtime | wire.SetMtime
		op.Atime, op.Mtime = wire.TimeOf(int64(attrs.Atime), 0), wire.TimeOf(int64(attrs.Mtime), 0)
	}
	if opened := h.turn.file; opened != nil {
		return opened.setAttr(op, h.turn.sync)
	}
	g, rel, err := h.split(r.Filepath)
	if err != nil {
		return err
	}
	return g.SetAttrAt(rel, op, nil)
}

func (h *handlers) StatVFS(r *sftp.Request) (*sftp.StatVFS, error) {
	g, _, err := h.split(r.Filepath)
	if r.Filepath == "/" {
		g, _, err = h.split(h.resources()[0])
	}
	if err != nil {
		return nil, status(err)
	}
	space, err := g.Root.Space()
	return &sftp.StatVFS{
		Bsize: uint64(space.BlockSize), Frsize: uint64(space.BlockSize),
		Blocks: space.Blocks, Bfree: space.Free, Bavail: space.Available,
		Files: space.Files, Ffree: space.FreeFiles, Favail: space.FreeFiles, Namemax: wire.MaxName,
	}, status(err)
}
