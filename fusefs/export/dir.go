package export

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/gate"
	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/grant"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// A Dir lets the delegator act in a lent directory for a task that has no
// link, with the same confinement and through the same gate. Paths are "." or
// names joined by slashes, and no symlink in them is followed.
type Dir struct {
	gate *gate.Gate
}

// Dir returns a resource's directory, or nil. It is valid until Close.
func (e *Export) Dir(resource string) *Dir {
	if g := e.gates[resource]; g != nil {
		return &Dir{g}
	}
	return nil
}

func about(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: verb, Path: path, Err: err}
}

// Lstat describes a file. Two results are == unless the file has changed in between.
func (d *Dir) Lstat(path string) (fs.FileInfo, error) {
	info, err := d.gate.Root.Lstat(path)
	if err != nil {
		return nil, about("stat", path, err)
	}
	return info, nil
}

// Look describes a file as a journal is told of it.
func (d *Dir) Look(path string) (witness.File, error) {
	entry, err := d.gate.Root.Entry(path)
	if err != nil {
		return witness.File{}, about("stat", path, err)
	}
	defer entry.Dir.Close()
	st, err := entry.Stat()
	return st.Describe(), about("stat", path, err)
}

// Permits reports whether the grants let a task change, make or remove a file,
// and whether the owner should hear of a task making it.
func (d *Dir) Permits(path string, isDir bool) (allowed, notable bool) {
	return d.gate.Grant == nil || d.gate.Grant.Place(path, isDir) == nil, !isDir && grant.Notable(path)
}

// Readlink returns a symlink's target.
func (d *Dir) Readlink(path string) (string, error) {
	target, err := d.gate.Root.Readlink(path)
	return target, about("readlink", path, err)
}

// Open opens a regular file or a directory for reading.
func (d *Dir) Open(path string) (*os.File, error) {
	entry, err := d.gate.Root.Entry(path)
	if err != nil {
		return nil, about("open", path, err)
	}
	defer entry.Dir.Close()
	file, err := entry.Open(os.O_RDONLY)
	if errors.Is(err, syscall.EISDIR) {
		dir, err := entry.OpenDir()
		return dir, about("open", path, err)
	}
	if err != nil {
		return nil, about("open", path, err)
	}
	return file.File, nil
}

// Create makes a file that only its owner may use, and fails if the name is taken.
func (d *Dir) Create(path string, content io.Reader) error {
	file, err := d.edit(path, &wire.Op{Kind: wire.OpMake, Flags: wire.Exclusive, Mode: wire.Regular | 0o600})
	if err != nil {
		return err
	}
	_, err = io.Copy(io.NewOffsetWriter(file, 0), content)
	return errors.Join(err, file.Close())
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
