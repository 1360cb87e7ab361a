package export

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// CopyXattrs gives a regular file the extended attributes of another, as far as this process
// may and the filesystem has room. No journal records those, so this does not pass the gate.
func (d *Dir) CopyXattrs(path string, from *os.File) {
	names := sized(func(into []byte) (int, error) { return unix.Flistxattr(int(from.Fd()), into) })
	if len(names) == 0 || d.gate.ReadOnly {
		return
	}
	to, err := d.Open(path)
	if err != nil {
		return
	}
	defer to.Close()
	for name := range strings.SplitSeq(strings.TrimSuffix(string(names), "\x00"), "\x00") {
		if value := sized(func(into []byte) (int, error) { return unix.Fgetxattr(int(from.Fd()), name, into) }); value != nil {
			_ = unix.Fsetxattr(int(to.Fd()), name, value, 0)
		}
	}
}

// sized calls get once for the size and once for the data, and returns nil if either fails.
func sized(get func(into []byte) (int, error)) []byte {
	size, err := get(nil)
	if err != nil {
		return nil
	}
	data := make([]byte, size+1)
	if size, err = get(data); err != nil {
		return nil
	}
	return data[:size]
}
