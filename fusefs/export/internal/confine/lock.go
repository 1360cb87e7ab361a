package confine

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// Both are indexed by wire.LockKind.
var (
	flockKinds = []int{unix.LOCK_UN, unix.LOCK_SH, unix.LOCK_EX}
	fcntlKinds = []int16{unix.F_UNLCK, unix.F_RDLCK, unix.F_WRLCK}
)

// Lock takes or gives up a lock, or fails with EAGAIN. The lock belongs to this
// open file, not to the process, which acts for many holders.
func (f *File) Lock(lock *wire.Lock) error {
	if lock.Holder.Flock {
		return retry(func() error { return unix.Flock(f.fd, flockKinds[lock.Kind]|unix.LOCK_NB) })
	}
	err := retry(func() error { return unix.FcntlFlock(uintptr(f.fd), setFileLock, fcntlLock(lock)) })
	if errors.Is(err, unix.EACCES) {
		return unix.EAGAIN
	}
	return err
}

// Conflict returns an fcntl lock that stands in the way of lock, or nil.
func (f *File) Conflict(lock *wire.Lock) (*wire.Lock, error) {
	found := fcntlLock(lock)
	if err := unix.FcntlFlock(uintptr(f.fd), getFileLock, found); err != nil || found.Type == unix.F_UNLCK {
		return nil, err
	}
	conflict := &wire.Lock{Kind: wire.LockKind(slices.Index(fcntlKinds, found.Type)), Start: found.Start, End: wire.EndOfFile}
	if found.Len > 0 {
		conflict.End = found.Start + found.Len - 1
	}
	return conflict, nil
}

func fcntlLock(lock *wire.Lock) *unix.Flock_t {
	request := &unix.Flock_t{Type: fcntlKinds[lock.Kind], Start: lock.Start}
	if lock.End != wire.EndOfFile {
		request.Len = lock.End - lock.Start + 1
	}
	return request
}
