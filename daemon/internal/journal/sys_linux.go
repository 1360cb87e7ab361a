package journal

import (
	"os"

	"golang.org/x/sys/unix"
)

func allocate(file *os.File, offset, size int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, size)
}
