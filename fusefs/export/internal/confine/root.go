// Package confine reaches the files under one directory, and no others.
//
// It never follows a symlink. A directory is resolved from the root for each
// use, because a kept descriptor would follow it out of the export if the owner
// moved it. Everything else is a call relative to that directory, on one name.
package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// A Root is a lent directory. It stays the same directory if the owner renames it.
type Root struct {
	fd     int
	device uint64
	// steadyBirth is false where a file's birth time can change, as in overlayfs on copy-up.
	steadyBirth bool

	// Hides, if set before use, says which files are to seem absent.
	Hides func(rel string, st *Stat) bool
}

// ErrHidden is the ENOENT of a file that is there.
var ErrHidden = fmt.Errorf("%w", unix.ENOENT)

// Unfiltered returns another Root of the same directory, which sees everything.
func (r *Root) Unfiltered() (*Root, error) {
	fd, err := unix.FcntlInt(uintptr(r.fd), unix.F_DUPFD_CLOEXEC, 0)
	return &Root{fd: fd, device: r.device, steadyBirth: r.steadyBirth}, err
}

// Open returns the Root at path.
func Open(path string) (*Root, error) {
	fd, err := openat(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	raw, err := statAt(fd, "")
	if err != nil {
		_ = unix.Close(fd)
		return nil, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return &Root{fd: fd, device: raw.device, steadyBirth: hasSteadyBirth(fd)}, nil
}

// Close releases the root.
func (r *Root) Close() { _ = unix.Close(r.fd) }

// Owner returns the user and group that the root belongs to.
func (r *Root) Owner() (uid, gid uint32) {
	var st unix.Stat_t
	_ = unix.Fstat(r.fd, &st)
	return st.Uid, st.Gid
}

// A Dir is an open directory under a Root.
type Dir struct {
	root *Root
	fd   int
	// Path is relative to the root, which is ".".
	Path string
}

// Dir opens the directory at path, which is "." or names joined by slashes.
func (r *Root) Dir(path string) (*Dir, error) {
	if path != "." {
		for name := range strings.SplitSeq(path, "/") {
			if err := wire.CheckName(name); err != nil {
				return nil, err
			}
		}
	}
	if r.Hides != nil && r.Hides(path, &Stat{Stamp: Stamp{Mode: wire.Directory}}) {
		return nil, unix.ENOENT
	}
	fd, err := r.resolve(path)
	if err != nil {
		return nil, err
	}
	return &Dir{root: r, fd: fd, Path: path}, nil
}

// walk resolves path one name at a time.
func (r *Root) walk(path string) (int, error) {
	fd := r.fd
	for name := range strings.SplitSeq(path, "/") {
		next, err := openat(fd, name, searchOnly|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if fd != r.fd {
			_ = unix.Close(fd)
		}
		if err != nil {
			return -1, err
		}
		fd = next
		if _, err := r.stat(fd, ""); err != nil {
			_ = unix.Close(fd)
			return -1, err
		}
	}
	return fd, nil
}

// Close releases the directory. A nil Dir is ignored.
func (d *Dir) Close() {
	if d != nil {
		_ = unix.Close(d.fd)
	}
}

// Stat describes the directory itself.
func (d *Dir) Stat() (Stat, error) { return d.root.stat(d.fd, "") }

func (d *Dir) open() (*os.File, error) {
	fd, err := openat(d.fd, ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), d.Path), nil
}

// Names lists the directory, in the filesystem's order.
func (d *Dir) Names() ([]string, error) {
	file, err := d.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(0)
}

// SyncFilesystems makes everything durable on the root's filesystem, and on
// those of the given directories that can still be reached.
func (r *Root) SyncFilesystems(dirs []string) error {
	errs := []error{syncFilesystem(r.fd)}
	for _, path := range dirs {
		dir, err := r.Dir(path)
		if err != nil {
			continue
		}
		if fd, err := openat(dir.fd, ".", unix.O_RDONLY|unix.O_DIRECTORY, 0); err == nil {
			errs = append(errs, syncFilesystem(fd))
			_ = unix.Close(fd)
		}
		dir.Close()
	}
	return errors.Join(errs...)
}

// Space describes the filesystem that holds the root.
func (r *Root) Space() (wire.Space, error) {
	var st unix.Statfs_t
	err := unix.Fstatfs(r.fd, &st)
	return wire.Space{
		BlockSize: blockSize(&st), Blocks: st.Blocks, Free: st.Bfree, Available: st.Bavail,
		Files: st.Files, FreeFiles: st.Ffree,
	}, err
}

func openat(dir int, name string, flags int, perm wire.Mode) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC, uint32(perm))
		return err
	})
	return fd, err
}

// retry repeats a call that the runtime's own signals interrupted, which
// happens when the source is on a network filesystem.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
