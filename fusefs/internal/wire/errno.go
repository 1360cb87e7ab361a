package wire

import (
	"errors"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// An Errno is an error's symbolic name, since Linux and macOS number errors
// differently. The empty Errno is success.
type Errno string

// ErrHeld is the errno of an awaited op that needs approval. It never reaches the task.
const ErrHeld = syscall.EINPROGRESS

// SysErrno returns the errno inside err: zero for nil, EIO if there is none.
func SysErrno(err error) syscall.Errno {
	if err == nil {
		return 0
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return syscall.EIO
}

// ErrnoOf names the errno inside err.
func ErrnoOf(err error) Errno {
	if err == nil {
		return ""
	}
	if name := unix.ErrnoName(SysErrno(err)); name != "" {
		return Errno(name)
	}
	return "EIO"
}

var errnoByName = sync.OnceValue(func() map[Errno]syscall.Errno {
	byName := map[Errno]syscall.Errno{}
	for errno := syscall.Errno(1); errno < 256; errno++ {
		byName[Errno(unix.ErrnoName(errno))] = errno
	}
	// To the kernel, ENOSYS means that the whole mount lacks the operation.
	byName["ENOSYS"] = syscall.ENOTSUP
	return byName
})

// Err returns this system's errno of that name, EIO if it has none, or nil for success.
func (e Errno) Err() error {
	if e == "" {
		return nil
	}
	if errno, ok := errnoByName()[e]; ok {
		return errno
	}
	return syscall.EIO
}
