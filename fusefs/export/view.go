package export

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
)

// A View reads a directory. Paths are "." or names joined by slashes, and no symlink in them is followed.
type View struct {
	root *confine.Root
}

// OpenView returns a View that hides nothing, and the function that releases it.
func OpenView(dir string) (*View, func(), error) {
	root, err := confine.Open(dir)
	if err != nil {
		return nil, nil, err
	}
	return &View{root}, sync.OnceFunc(root.Close), nil
}

func about(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: verb, Path: path, Err: err}
}

// Lstat describes a file. Two results are == unless the file has changed in between.
func (v *View) Lstat(path string) (fs.FileInfo, error) {
	info, err := v.root.Lstat(path)
	if err != nil {
		return nil, about("stat", path, err)
	}
	return info, nil
}

// Look describes a file as a journal is told of it.
func (v *View) Look(path string) (witness.File, error) {
	st, err := v.root.Stat(path)
	return st.Describe(), about("stat", path, err)
}

// Readlink returns a symlink's target.
func (v *View) Readlink(path string) (string, error) {
	target, err := v.root.Readlink(path)
	return target, about("readlink", path, err)
}

// Open opens a regular file or a directory for reading.
func (v *View) Open(path string) (*os.File, error) {
	entry, err := v.root.Entry(path)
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
