package confine

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// A File is an open regular file. Its Name is the path it was opened by.
type File struct {
	*os.File
	root *Root
	fd   int
	// Opened describes the file as it was when opened.
	Opened Stat
	// Spared is set if Pin gave the file a name.
	Spared bool
}

func (r *Root) newFile(fd int, path string) (*File, error) {
	st, err := r.stat(fd, "")
	if err == nil {
		err = mustBeRegular(st.Mode)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return &File{File: os.NewFile(uintptr(fd), path), root: r, fd: fd, Opened: st}, nil
}

func mustBeRegular(mode wire.Mode) error {
	switch mode.Type() {
	case wire.Regular:
		return nil
	case wire.Directory:
		return unix.EISDIR
	case wire.Symlink:
		return unix.ELOOP
	}
	return unix.EINVAL
}

// Stat describes the file as it is now.
func (f *File) Stat() (Stat, error) { return f.root.stat(f.fd, "") }

// Chmod sets the permission bits.
func (f *File) Chmod(mode wire.Mode) error { return unix.Fchmod(f.fd, uint32(mode.Perm())) }

// Reopen opens the same file again, even if it has no name left.
func (f *File) Reopen(access int) (*File, error) {
	fd, err := openat(unix.AT_FDCWD, descriptorPath(f.fd), access, 0)
	if err != nil {
		return nil, err
	}
	return f.root.newFile(fd, f.Name())
}

// Dup returns another descriptor of the file.
func (f *File) Dup() (*os.File, error) {
	fd, err := unix.FcntlInt(uintptr(f.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), f.Name()), nil
}

// Pin opens a file that is about to be unlinked, for Reopen. If spare, a path
// outside the root, is on the same filesystem, the file also gets that name, so
// that it outlives this process.
func (e Entry) Pin(spare string) (*File, error) {
	file, err := e.ForceOpen(pinAccess)
	if err == nil {
		file.Spared = file.Opened.Nlink == 1 && e.LinkOut(spare) == nil
	}
	return file, err
}

// Repin opens the spare name that Pin made.
func (r *Root) Repin(spare string) (*File, error) {
	fd, err := openat(unix.AT_FDCWD, spare, pinAccess|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return r.newFile(fd, "")
}

// Append writes at the end of the file, atomically with other appenders.
func (f *File) Append(data []byte) error {
	if _, err := unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, unix.O_APPEND); err != nil {
		return err
	}
	_, err := f.Write(data)
	_, flagErr := unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, 0)
	return errors.Join(err, flagErr)
}
