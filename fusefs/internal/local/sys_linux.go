package local

import (
	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

func fallocate(fd int, offset, size int64, flags wire.Flags) error {
	var mode uint32
	if flags&wire.KeepSize != 0 {
		mode |= unix.FALLOC_FL_KEEP_SIZE
	}
	if flags&wire.PunchHole != 0 {
		mode |= unix.FALLOC_FL_PUNCH_HOLE
	}
	return unix.Fallocate(fd, mode, offset, size)
}
