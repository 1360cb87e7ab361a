package fusefs

import (
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// timedFileSystem times the requests that can wait. go-fuse's RecordLatencies does nothing.
type timedFileSystem struct {
	fuse.RawFileSystem
	lookup, getattr, setattr, readlink, statfs, readdir, create, mkdir, mknod timer
	symlink, link, unlink, rmdir, rename, read, write, fallocate, fsync, lock timer
}

type timer func(time.Duration)

func (t timer) since(began time.Time) { t(time.Since(began)) }

func timed(fs fuse.RawFileSystem, timerOf func(operation string) func(time.Duration)) fuse.RawFileSystem {
	if timerOf == nil {
		return fs
	}
	return &timedFileSystem{
		RawFileSystem: fs,
		lookup:        timerOf("lookup"), getattr: timerOf("getattr"), setattr: timerOf("setattr"), readlink: timerOf("readlink"),
		statfs: timerOf("statfs"), readdir: timerOf("readdir"), create: timerOf("create"), mkdir: timerOf("mkdir"),
		mknod: timerOf("mknod"), symlink: timerOf("symlink"), link: timerOf("link"), unlink: timerOf("unlink"),
		rmdir: timerOf("rmdir"), rename: timerOf("rename"), read: timerOf("read"), write: timerOf("write"),
		fallocate: timerOf("fallocate"), fsync: timerOf("fsync"), lock: timerOf("lock"),
	}
}

func (fs *timedFileSystem) Lookup(cancel <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	defer fs.lookup.since(time.Now())
	return fs.RawFileSystem.Lookup(cancel, in, name, out)
}

func (fs *timedFileSystem) GetAttr(cancel <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	defer fs.getattr.since(time.Now())
	return fs.RawFileSystem.GetAttr(cancel, in, out)
}

func (fs *timedFileSystem) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	defer fs.setattr.since(time.Now())
	return fs.RawFileSystem.SetAttr(cancel, in, out)
}

func (fs *timedFileSystem) Readlink(cancel <-chan struct{}, in *fuse.InHeader) ([]byte, fuse.Status) {
	defer fs.readlink.since(time.Now())
	return fs.RawFileSystem.Readlink(cancel, in)
}

func (fs *timedFileSystem) StatFs(cancel <-chan struct{}, in *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	defer fs.statfs.since(time.Now())
	return fs.RawFileSystem.StatFs(cancel, in, out)
}

func (fs *timedFileSystem) ReadDir(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	defer fs.readdir.since(time.Now())
	return fs.RawFileSystem.ReadDir(cancel, in, out)
}

func (fs *timedFileSystem) ReadDirPlus(cancel <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	defer fs.readdir.since(time.Now())
	return fs.RawFileSystem.ReadDirPlus(cancel, in, out)
}

func (fs *timedFileSystem) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	defer fs.create.since(time.Now())
	return fs.RawFileSystem.Create(cancel, in, name, out)
}

func (fs *timedFileSystem) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	defer fs.mkdir.since(time.Now())
	return fs.RawFileSystem.Mkdir(cancel, in, name, out)
}

func (fs *timedFileSystem) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	defer fs.mknod.since(time.Now())
	return fs.RawFileSystem.Mknod(cancel, in, name, out)
}

func (fs *timedFileSystem) Symlink(cancel <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	defer fs.symlink.since(time.Now())
	return fs.RawFileSystem.Symlink(cancel, in, target, name, out)
}

func (fs *timedFileSystem) Link(cancel <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	defer fs.link.since(time.Now())
	return fs.RawFileSystem.Link(cancel, in, name, out)
}

func (fs *timedFileSystem) Unlink(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	defer fs.unlink.since(time.Now())
	return fs.RawFileSystem.Unlink(cancel, in, name)
}

func (fs *timedFileSystem) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	defer fs.rmdir.since(time.Now())
	return fs.RawFileSystem.Rmdir(cancel, in, name)
}

func (fs *timedFileSystem) Rename(cancel <-chan struct{}, in *fuse.RenameIn, name, newName string) fuse.Status {
	defer fs.rename.since(time.Now())
	return fs.RawFileSystem.Rename(cancel, in, name, newName)
}

func (fs *timedFileSystem) Read(cancel <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	defer fs.read.since(time.Now())
	return fs.RawFileSystem.Read(cancel, in, buffer)
}

func (fs *timedFileSystem) Write(cancel <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	defer fs.write.since(time.Now())
	return fs.RawFileSystem.Write(cancel, in, data)
}

func (fs *timedFileSystem) Fallocate(cancel <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	defer fs.fallocate.since(time.Now())
	return fs.RawFileSystem.Fallocate(cancel, in)
}

func (fs *timedFileSystem) Fsync(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	defer fs.fsync.since(time.Now())
	return fs.RawFileSystem.Fsync(cancel, in)
}

func (fs *timedFileSystem) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	defer fs.fsync.since(time.Now())
	return fs.RawFileSystem.FsyncDir(cancel, in)
}

func (fs *timedFileSystem) GetLk(cancel <-chan struct{}, in *fuse.LkIn, out *fuse.LkOut) fuse.Status {
	defer fs.lock.since(time.Now())
	return fs.RawFileSystem.GetLk(cancel, in, out)
}

func (fs *timedFileSystem) SetLk(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	defer fs.lock.since(time.Now())
	return fs.RawFileSystem.SetLk(cancel, in)
}

func (fs *timedFileSystem) SetLkw(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	defer fs.lock.since(time.Now())
	return fs.RawFileSystem.SetLkw(cancel, in)
}
