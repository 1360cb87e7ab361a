package confine

import (
	"io/fs"
	"path"
	"time"

	"github.com/pkg/sftp"

	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
)

// Describe returns the Stat as a journal takes it.
func (st Stat) Describe() witness.File {
	if st.Mode == 0 {
		return witness.File{}
	}
	return witness.File{
		Key: witness.Key{Inode: st.Key.Ino, Generation: st.Key.Gen}, Mode: Info{Stamp: st.Stamp}.Mode(), Links: st.Nlink, UID: st.UID, GID: st.GID,
		Size: st.Size, Mtime: int64(st.Mtime), Ctime: int64(st.Ctime), Target: st.Target,
	}
}

// An Info is a Stamp as an fs.FileInfo.
type Info struct {
	Path  string
	Stamp Stamp
}

// Lstat is Stat as an Info.
func (r *Root) Lstat(rel string) (Info, error) {
	st, err := r.Stat(rel)
	return Info{rel, st.Stamp}, err
}

// Name implements fs.FileInfo.
func (i Info) Name() string { return path.Base(i.Path) }

// Size implements fs.FileInfo.
func (i Info) Size() int64 { return i.Stamp.Size }

// Mode implements fs.FileInfo.
func (i Info) Mode() fs.FileMode { return (&sftp.FileStat{Mode: uint32(i.Stamp.Mode)}).FileMode() }

// ModTime implements fs.FileInfo.
func (i Info) ModTime() time.Time { return i.Stamp.Mtime.Std() }

// IsDir implements fs.FileInfo.
func (i Info) IsDir() bool { return i.Stamp.Mode.IsDir() }

// Sys implements fs.FileInfo.
func (Info) Sys() any { return nil }
