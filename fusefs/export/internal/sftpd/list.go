package sftpd

import (
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/pkg/sftp"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

func (h *handlers) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	if r.Method != "List" {
		return h.Lstat(r)
	}
	names, err := h.names(r.Filepath)
	if err == nil {
		err = h.takeHandle()
	}
	if err != nil {
		return nil, status(err)
	}
	return &listing{owner: h, dir: r.Filepath, names: names}, nil
}

func (h *handlers) names(dirPath string) ([]string, error) {
	if dirPath == "/" {
		return slices.Sorted(maps.Keys(h.Gates)), nil
	}
	g, rel, err := h.split(dirPath)
	if err != nil {
		return nil, err
	}
	dir, err := g.Root.Dir(rel)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Names()
}

func (h *handlers) Lstat(r *sftp.Request) (sftp.ListerAt, error) {
	info, err := h.stat(r.Filepath)
	return info, status(err)
}

func (h *handlers) stat(name string) (fileInfo, error) {
	if name == "/" {
		return fileInfo{name, confine.Stamp{Mode: wire.Directory | 0o555}}, nil
	}
	_, entry, err := h.resolve(name)
	if err != nil {
		return fileInfo{}, err
	}
	defer entry.Dir.Close()
	st, err := entry.Stat()
	return fileInfo{path.Base(name), st.Stamp}, err
}

func (h *handlers) Readlink(name string) (string, error) {
	_, entry, err := h.resolve(name)
	if err != nil {
		return "", status(err)
	}
	defer entry.Dir.Close()
	target, err := entry.Readlink()
	return target, status(err)
}

// A listing is an open directory. pkg/sftp reads it in order, and closes it.
type listing struct {
	owner *handlers
	dir   string
	names []string
}

func (l *listing) ListAt(into []fs.FileInfo, _ int64) (int, error) {
	n := 0
	for ; n < len(into) && len(l.names) > 0; l.names = l.names[1:] {
		if info, err := l.owner.stat(path.Join(l.dir, l.names[0])); err == nil {
			into[n] = info
			n++
		}
	}
	if len(l.names) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func (l *listing) Close() error {
	l.owner.returnHandle()
	return nil
}

// fileInfo is an fs.FileInfo, and the listing of just itself that answers a stat.
type fileInfo struct {
	name  string
	stamp confine.Stamp
}

func (f fileInfo) Name() string       { return f.name }
func (f fileInfo) Size() int64        { return f.stamp.Size }
func (f fileInfo) ModTime() time.Time { return f.stamp.Mtime.Std() }
func (f fileInfo) IsDir() bool        { return f.stamp.Mode.IsDir() }
func (f fileInfo) Sys() any           { return nil }
func (f fileInfo) Mode() fs.FileMode {
	return (&sftp.FileStat{Mode: uint32(f.stamp.Mode)}).FileMode()
}

func (f fileInfo) ListAt(into []fs.FileInfo, _ int64) (int, error) {
	return copy(into, []fs.FileInfo{f}), io.EOF
}
