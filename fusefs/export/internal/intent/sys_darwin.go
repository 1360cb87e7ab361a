package intent

import (
	"os"

	"golang.org/x/sys/unix"
)

// Boot identifies this run of the machine.
func Boot() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

func allocate(file *os.File, _, size int64) error {
	return unix.FcntlFstore(file.Fd(), unix.F_PREALLOCATE, &unix.Fstore_t{Posmode: unix.F_PEOFPOSMODE, Length: size})
}
