package sftpd

import (
	"path"
	"syscall"

	"github.com/pkg/sftp"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/gate"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

func (h *handlers) Filecmd(r *sftp.Request) error {
	switch r.Method {
	case "Setstat":
		return status(h.setstat(r))
	case "Mkdir":
		return status(h.applyAt(r.Filepath, &wire.Op{Kind: wire.OpMake, Mode: wire.Directory | 0o755}))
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

// resolveName is resolve for a name that is to be made or removed, which a
// resource's own cannot be.
func (h *handlers) resolveName(name string) (*gate.Gate, confine.Entry, error) {
	if path.Dir(name) == "/" {
		return nil, confine.Entry{}, syscall.EPERM
	}
	return h.resolve(name)
}

func (h *handlers) applyAt(name string, op *wire.Op) error {
	g, entry, err := h.resolveName(name)
	if err != nil {
		return err
	}
	defer entry.Dir.Close()
	op.Name = path.Base(name)
	_, err = g.Apply(gate.Unnumbered, op, gate.Subjects{Name: entry})
	return err
}

func (h *handlers) applyBetween(r *sftp.Request, op *wire.Op) error {
	g, from, err := h.resolveName(r.Filepath)
	if err != nil {
		return err
	}
	defer from.Dir.Close()
	other, to, err := h.resolveName(r.Target)
	if err != nil {
		return err
	}
	defer to.Dir.Close()
	if g != other {
		return syscall.EXDEV
	}
	at := gate.Subjects{File: from, Name: to}
	op.Name = path.Base(r.Target)
	if op.Kind == wire.OpRename {
		at = gate.Subjects{Name: from, NewName: to}
		op.Name, op.NewName = path.Base(r.Filepath), op.Name
	}
	_, err = g.Apply(gate.Unnumbered, op, at)
	return err
}

func (h *handlers) setstat(r *sftp.Request) error {
	attrs, given := r.Attributes(), r.AttrFlags()
	if attrs == nil {
		return syscall.EINVAL
	}
	g, entry, err := h.resolve(r.Filepath)
	if err != nil {
		return err
	}
	defer entry.Dir.Close()
	op, at := &wire.Op{Kind: wire.OpSetAttr}, gate.Subjects{File: entry}
	if given.Size {
		if at.Open, err = g.OpenWrite(entry); err != nil {
			return err
		}
		defer at.Open.Close()
		op.Flags, op.Size = wire.SetSize, int64(attrs.Size)
	}
	if given.Permissions {
		op.Flags, op.Mode = op.Flags|wire.SetMode, wire.Mode(attrs.Mode)
	}
	if given.Acmodtime {
		op.Flags |= wire.SetAtime | wire.SetMtime
		op.Atime, op.Mtime = wire.TimeOf(int64(attrs.Atime), 0), wire.TimeOf(int64(attrs.Mtime), 0)
	}
	_, err = g.Apply(gate.Unnumbered, op, at)
	return err
}

func (h *handlers) StatVFS(r *sftp.Request) (*sftp.StatVFS, error) {
	g, _, err := h.split(r.Filepath)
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
