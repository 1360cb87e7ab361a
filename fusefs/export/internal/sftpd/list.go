package sftpd

import (
	"io"
	"io/fs"
	"path"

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
		return h.resources(), nil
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
	if opened := h.turn.file; opened != nil {
		st, err := opened.file.Stat()
		return single{Path: r.Filepath, Stamp: st.Stamp}, status(err)
	}
	info, err := h.stat(r.Filepath)
	return single(info), status(err)
}

func (h *handlers) stat(name string) (confine.Info, error) {
	if name == "/" {
		return confine.Info{Path: name, Stamp: confine.Stamp{Mode: wire.Directory | 0o555}}, nil
	}
	g, rel, err := h.split(name)
	if err != nil {
		return confine.Info{}, err
	}
	info, err := g.Root.Lstat(rel)
	info.Path = name
	return info, err
}

func (h *handlers) Readlink(name string) (string, error) {
	g, rel, err := h.split(name)
	if err != nil {
		return "", status(err)
	}
	target, err := g.Root.Readlink(rel)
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

// A single is the listing of one file that answers a stat.
type single confine.Info

func (s single) ListAt(into []fs.FileInfo, _ int64) (int, error) {
	return copy(into, []fs.FileInfo{confine.Info(s)}), io.EOF
}
