package confine

import (
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// An Entry is one name in an open directory. It need not exist.
type Entry struct {
	Dir        *Dir
	name       string
	unfiltered bool
}

// Unfiltered returns the entry as one that the root's Hides does not cover.
func (e Entry) Unfiltered() Entry { return Entry{e.Dir, e.name, true} }

// Entry returns the entry of that name.
func (d *Dir) Entry(name string) (Entry, error) {
	if err := wire.CheckName(name); err != nil {
		return Entry{}, err
	}
	return Entry{Dir: d, name: name}, nil
}

// Self returns the directory as an entry of its own.
func (d *Dir) Self() Entry { return Entry{Dir: d, name: "."} }

// Entry opens the parent of the file at rel. The caller closes the entry's Dir.
func (r *Root) Entry(rel string) (Entry, error) {
	parent, name := ".", rel
	if before, after := path.Split(rel); before != "" {
		parent, name = before[:len(before)-1], after
	}
	if rel != "." {
		if err := wire.CheckName(name); err != nil {
			return Entry{}, err
		}
	}
	dir, err := r.Dir(parent)
	return Entry{Dir: dir, name: name}, err
}

// Stat describes the file at rel.
func (r *Root) Stat(rel string) (Stat, error) {
	entry, err := r.Entry(rel)
	if err != nil {
		return Stat{}, err
	}
	defer entry.Dir.Close()
	return entry.Stat()
}

// Readlink returns the target of the symlink at rel.
func (r *Root) Readlink(rel string) (string, error) {
	entry, err := r.Entry(rel)
	if err != nil {
		return "", err
	}
	defer entry.Dir.Close()
	if _, err := entry.Stat(); err != nil {
		return "", err
	}
	return entry.readlink()
}

// Path returns the entry's path relative to the root.
func (e Entry) Path() string {
	switch {
	case e.Dir.Path == ".":
		return e.name
	case e.name == ".":
		return e.Dir.Path
	}
	return e.Dir.Path + "/" + e.name
}

// Stat describes the entry, not what it may link to.
func (e Entry) Stat() (Stat, error) {
	if e.name == "." {
		return e.Dir.Stat()
	}
	st, err := e.Dir.root.stat(e.Dir.fd, e.name)
	if hides := e.Dir.root.Hides; err == nil && hides != nil && !e.unfiltered && hides(e.Path(), &st) {
		return Stat{}, ErrHidden
	}
	// A target belongs to the link that had the name both before and after it was read.
	for tries := 0; err == nil && st.Mode.Type() == wire.Symlink && tries < 8; tries++ {
		before := st.Key
		target, readErr := e.readlink()
		if st, err = e.Dir.root.stat(e.Dir.fd, e.name); err == nil && st.Key == before && readErr == nil {
			st.Target = target
			break
		}
	}
	return st, err
}

func (e Entry) readlink() (string, error) {
	var buffer [wire.MaxTarget]byte
	n, err := unix.Readlinkat(e.Dir.fd, e.name, buffer[:])
	if err != nil {
		return "", err
	}
	return string(buffer[:n]), nil
}

// Open opens a regular file with the given access mode, such as os.O_RDONLY.
func (e Entry) Open(access int) (*File, error) {
	// Merely opening a device or a FIFO has effects.
	st, err := e.Stat()
	if err == nil {
		err = mustBeRegular(st.Mode)
	}
	if err != nil {
		return nil, err
	}
	fd, err := openat(e.Dir.fd, e.name, access|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	return e.Dir.root.newFile(fd, e.Path())
}

// OpenDir opens a directory, to read its names.
func (e Entry) OpenDir() (*os.File, error) {
	dir, err := e.Dir.root.Dir(e.Path())
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.open()
}

// ForceOpen is Open, but for a moment lifts the permission bits of a file that
// this user owns. A descriptor in the mount keeps the access it was opened
// with, so a file created 0444 must stay writable.
func (e Entry) ForceOpen(access int) (*File, error) {
	file, err := e.Open(access)
	if !errors.Is(err, unix.EACCES) {
		return file, err
	}
	st, statErr := e.Stat()
	if statErr != nil || e.Chmod(st.Mode|0o600) != nil {
		return nil, err
	}
	defer func() { _ = e.Chmod(st.Mode) }()
	return e.Open(access)
}

// Create makes the entry a regular file, and fails if it exists. The process's umask applies.
func (e Entry) Create(mode wire.Mode) (*File, error) {
	fd, err := openat(e.Dir.fd, e.name, os.O_RDONLY|os.O_CREATE|os.O_EXCL, mode&0o777)
	if err != nil {
		return nil, err
	}
	return e.Dir.root.newFile(fd, e.Path())
}

// Make is Create for the other types of file.
func (e Entry) Make(mode wire.Mode, target string) error {
	perm := mode & 0o777
	return retry(func() error {
		switch mode.Type() {
		case wire.Directory:
			return unix.Mkdirat(e.Dir.fd, e.name, uint32(perm))
		case wire.Symlink:
			return unix.Symlinkat(target, e.Dir.fd, e.name)
		case wire.FIFO, wire.Socket:
			return mknodat(e.Dir.fd, e.name, mode.Type()|perm)
		}
		return unix.EPERM
	})
}

// Link gives the entry's file the further name to.
func (e Entry) Link(to Entry) error {
	return retry(func() error { return unix.Linkat(e.Dir.fd, e.name, to.Dir.fd, to.name, 0) })
}

// LinkOut gives the entry's file a further name, at a path outside the root.
func (e Entry) LinkOut(path string) error {
	return retry(func() error { return unix.Linkat(e.Dir.fd, e.name, unix.AT_FDCWD, path, 0) })
}

// Unlink removes an entry that is not a directory.
func (e Entry) Unlink() error {
	return retry(func() error { return unix.Unlinkat(e.Dir.fd, e.name, 0) })
}

// Rmdir removes an empty directory.
func (e Entry) Rmdir() error {
	return retry(func() error { return unix.Unlinkat(e.Dir.fd, e.name, unix.AT_REMOVEDIR) })
}

// Rename moves the entry, honouring wire.Exclusive and wire.Exchange.
func (e Entry) Rename(to Entry, flags wire.Flags) error {
	return retry(func() error { return renameat(e.Dir.fd, e.name, to.Dir.fd, to.name, flags) })
}

// Chmod sets the permission bits.
func (e Entry) Chmod(mode wire.Mode) error {
	return retry(func() error { return chmodat(e.Dir.fd, e.name, mode.Perm()) })
}

// Chown sets the user and the group.
func (e Entry) Chown(uid, gid uint32) error {
	return retry(func() error { return unix.Fchownat(e.Dir.fd, e.name, int(uid), int(gid), unix.AT_SYMLINK_NOFOLLOW) })
}

// SetTimes sets the times that are not nil.
func (e Entry) SetTimes(atime, mtime *wire.Time) error {
	times := timespecs(atime, mtime)
	return retry(func() error { return unix.UtimesNanoAt(e.Dir.fd, e.name, times[:], unix.AT_SYMLINK_NOFOLLOW) })
}

func timespecs(atime, mtime *wire.Time) [2]unix.Timespec {
	specs := [2]unix.Timespec{{Nsec: omitTime}, {Nsec: omitTime}}
	for i, t := range []*wire.Time{atime, mtime} {
		if t != nil {
			specs[i] = unix.NsecToTimespec(int64(*t))
		}
	}
	return specs
}

// Sync makes a file or directory durable.
func (e Entry) Sync() error {
	fd, err := openat(e.Dir.fd, e.name, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return errors.Join(ErrUnreachable, err)
	}
	file := os.NewFile(uintptr(fd), e.name)
	defer file.Close()
	return file.Sync()
}

// ErrUnreachable marks a Sync that failed before it could be tried.
var ErrUnreachable = errors.New("cannot open the file")
