package export

import (
	"io/fs"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/gate"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// A Dir lets the delegator act in a lent directory for a task that has no
// link, with the same confinement and through the same gate.
type Dir struct {
	*View
	gate *gate.Gate
}

// Dir returns a resource's directory, or nil. It is valid until Close.
func (e *Export) Dir(resource string) *Dir {
	if g := e.gates[resource]; g != nil {
		return &Dir{&View{g.Root}, g}
	}
	return nil
}

// Edit opens a regular file to change it in place, whatever its mode.
func (d *Dir) Edit(path string) (*File, error) { return d.edit(path, nil) }

func (d *Dir) edit(path string, create *wire.Op) (*File, error) {
	file, err := d.gate.OpenWriteAt(path, create)
	if err != nil {
		return nil, about("open", path, err)
	}
	return &File{d.gate, file}, nil
}

// Mkdir makes a directory.
func (d *Dir) Mkdir(path string, perm fs.FileMode) error {
	return about("mkdir", path, d.gate.ApplyAt(path, &wire.Op{Kind: wire.OpMake, Mode: wire.Directory | wire.Mode(perm.Perm())}))
}

// Mknod makes a FIFO or a socket.
func (d *Dir) Mknod(path string, mode fs.FileMode) error {
	types := map[fs.FileMode]wire.Mode{fs.ModeNamedPipe: wire.FIFO, fs.ModeSocket: wire.Socket}
	return about("mknod", path, d.gate.ApplyAt(path, &wire.Op{Kind: wire.OpMake, Mode: types[mode.Type()] | wire.Mode(mode.Perm())}))
}

// Link gives a file a further name.
func (d *Dir) Link(from, to string) error {
	return about("link", to, d.gate.ApplyBetween(from, to, &wire.Op{Kind: wire.OpLink}))
}

// Symlink makes a symlink.
func (d *Dir) Symlink(target, path string) error {
	return about("symlink", path, d.gate.ApplyAt(path, &wire.Op{Kind: wire.OpMake, Mode: wire.Symlink | 0o777, Target: target}))
}

// Rename moves a file. Unless replace is set, it fails if the new name is taken.
func (d *Dir) Rename(from, to string, replace bool) error {
	op := &wire.Op{Kind: wire.OpRename, Flags: wire.Exclusive}
	if replace {
		op.Flags = 0
	}
	return about("rename", to, d.gate.ApplyBetween(from, to, op))
}

// Remove removes a file or an empty directory.
func (d *Dir) Remove(path string) error {
	op := &wire.Op{Kind: wire.OpUnlink}
	if info, _ := d.gate.Root.Lstat(path); info.IsDir() {
		op.Kind = wire.OpRmdir
	}
	return about("remove", path, d.gate.ApplyAt(path, op))
}

// Chmod sets the permission bits. A directory keeps its set-id and sticky bits.
func (d *Dir) Chmod(path string, perm fs.FileMode) error {
	mode := wire.Mode(perm.Perm())
	if info, _ := d.gate.Root.Lstat(path); info.IsDir() {
		mode |= info.Stamp.Mode & 0o7000
	}
	return about("chmod", path, d.gate.SetAttrAt(path, &wire.Op{Kind: wire.OpSetAttr, Flags: wire.SetMode, Mode: mode}, nil))
}

// SetModTime sets the modification time.
func (d *Dir) SetModTime(path string, t time.Time) error {
	op := &wire.Op{Kind: wire.OpSetAttr, Flags: wire.SetMtime, Mtime: wire.TimeOf(t.Unix(), int64(t.Nanosecond()))}
	return about("set the time of", path, d.gate.SetAttrAt(path, op, nil))
}

// Restore gives a file the mode and mtime of was, and its user and group if
// this process may. Set-id bits are set only along with those.
func (d *Dir) Restore(path string, was witness.File) error {
	mode := wire.Mode(was.Mode.Perm())
	for bit, raw := range map[fs.FileMode]wire.Mode{fs.ModeSetuid: syscall.S_ISUID, fs.ModeSetgid: syscall.S_ISGID, fs.ModeSticky: syscall.S_ISVTX} {
		if was.Mode&bit != 0 {
			mode |= raw
		}
	}
	op := &wire.Op{Kind: wire.OpSetAttr, Flags: wire.SetMode | wire.SetMtime, Mode: mode, Mtime: wire.Time(was.Mtime)}
	return about("restore", path, d.gate.SetAttrAt(path, op, &gate.Owner{UID: was.UID, GID: was.GID}))
}

// Sync makes all changes so far durable.
func (d *Dir) Sync() error {
	_, err := d.gate.Sync(gate.Unnumbered)
	return err
}
