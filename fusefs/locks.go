package fusefs

import (
	"slices"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// The kernel passes locks on only in a strict mount. Otherwise it keeps them itself.

// lockTypes is indexed by wire.LockKind.
var lockTypes = []uint32{syscall.F_UNLCK, syscall.F_RDLCK, syscall.F_WRLCK}

func lockOf(in *fuse.LkIn) wire.Lock {
	return wire.Lock{
		Holder: wire.Holder{Owner: in.Owner, Flock: in.LkFlags&fuse.FUSE_LK_FLOCK != 0},
		Kind:   wire.LockKind(slices.Index(lockTypes, in.Lk.Typ)), Start: int64(in.Lk.Start), End: int64(min(in.Lk.End, wire.EndOfFile)),
	}
}

func (fs *fileSystem) GetLk(cancel <-chan struct{}, in *fuse.LkIn, out *fuse.LkOut) fuse.Status {
	conflict, err := fs.replica.TestLock(caller{cancel, in.Pid}, in.NodeId, lockOf(in))
	if out.Lk.Typ = syscall.F_UNLCK; conflict != nil {
		out.Lk = fuse.FileLock{Typ: lockTypes[conflict.Kind], Start: uint64(conflict.Start), End: uint64(conflict.End)}
	}
	return status(err)
}

func (fs *fileSystem) SetLk(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return status(fs.replica.SetLock(caller{cancel, in.Pid}, in.NodeId, in.Fh, lockOf(in), false))
}

func (fs *fileSystem) SetLkw(cancel <-chan struct{}, in *fuse.LkIn) fuse.Status {
	return status(fs.replica.SetLock(caller{cancel, in.Pid}, in.NodeId, in.Fh, lockOf(in), true))
}

// Flush comes with each close, which ends the closing process's fcntl locks on that file.
func (fs *fileSystem) Flush(_ <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	if fs.skipsOpens {
		return fuse.ENOSYS
	}
	fs.replica.Unlock(in.NodeId, func(holder wire.Holder, _ uint64) bool { return holder == wire.Holder{Owner: in.LockOwner} })
	return fuse.OK
}

// Release comes with the last close, which ends the locks that belong to the open file.
func (fs *fileSystem) Release(_ <-chan struct{}, in *fuse.ReleaseIn) {
	fs.replica.Unlock(in.NodeId, func(_ wire.Holder, opening uint64) bool { return opening == in.Fh })
}
