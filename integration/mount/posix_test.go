//go:build linux

package mount

import (
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/posixtest"
	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

// posixDifferences stand in for the tests of what the mount does not do.
var posixDifferences = fidelityCases{
	"XAttr":      posixNoAttributes,
	"XAttrLarge": posixNoAttributes,
	"Tmpfile": func(c *fidelityTrial) {
		c.gives("O_TMPFILE", fidelityOpenAndClose(c.mnt, unix.O_TMPFILE|os.O_RDWR), syscall.EOPNOTSUPP)
	},
	// The original wants a process's lock to conflict with its own, which no disk does either.
	"FcntlFlockLocksFile": func(c *fidelityTrial) {
		for _, kind := range []int16{unix.F_WRLCK, unix.F_RDLCK} {
			c.must(unix.FcntlFlock(c.open(c.in("file"), os.O_CREATE|os.O_RDWR).Fd(), unix.F_SETLK, &unix.Flock_t{Type: kind}))
		}
	},
}

func posixNoAttributes(c *fidelityTrial) {
	c.put("file", "")
	c.gives("setxattr", unix.Setxattr(c.in("file"), "user.key", []byte("value"), 0), syscall.EOPNOTSUPP)
	_, err := unix.Getxattr(c.in("file"), "user.key", nil)
	c.gives("getxattr", err, syscall.EOPNOTSUPP)
	_, err = unix.Listxattr(c.in("file"), nil)
	c.gives("listxattr", err, syscall.EOPNOTSUPP)
	c.gives("removexattr", unix.Removexattr(c.in("file"), "user.key"), syscall.EOPNOTSUPP)
}

// posixTests returns posixtest's cases for a directory in s's mount.
func posixTests(s *harness.Shared) map[string]func(t *testing.T, dir string) {
	tests := maps.Clone(posixtest.All)
	// The original counts its own process's descriptors. Here those are other tests', and not the filesystem's.
	tests["FdLeak"] = func(t *testing.T, dir string) {
		const reads, slack = 100, 15
		count := func() int { return harness.Descriptors(t, s.Mount) + harness.Descriptors(t, s.Daemon) }
		before, file := count(), filepath.Join(dir, "file")
		harness.Put(t, file, "content")
		for range reads {
			harness.Must(t, harness.Holds(file, "content")())
		}
		if after := count(); after > before+slack {
			t.Errorf("%d reads took the mount and the daemon from %d descriptors to %d", reads, before, after)
		}
	}
	if testing.Short() {
		delete(tests, "OpenSymlinkRace") // a soak, whose length is fixed
	}
	return tests
}

func TestPOSIX(t *testing.T) {
	for _, setup := range testenv.Size([]string{"direct"}, []string{"direct", "strict"}) {
		t.Run(setup, func(t *testing.T) {
			m := newFidelityMount(t, setup)
			cases := fidelityCases{}
			for name, test := range posixTests(m.Shared) {
				cases[name] = func(c *fidelityTrial) {
					defer func() {
						if c.Skipped() {
							c.Error("posixtest skips what a filesystem lacks, and this is no known difference")
						}
					}()
					test(c.T, c.mnt)
				}
			}
			maps.Copy(cases, posixDifferences)
			m.runCases(t, cases)
			m.Mount.Stop()
		})
	}
}
