//go:build linux

package harness

import (
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/internal/testenv"
)

// NeedPrograms skips the test unless all are installed.
func NeedPrograms(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			testenv.Skip(t, program+" is not installed")
		}
	}
}

// NeedRoot skips the test unless root runs it.
func NeedRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Skip(t, "it takes root")
	}
}

// NeedUserMounts skips the test unless it can mount as Nobody.
func NeedUserMounts(t *testing.T) {
	t.Helper()
	NeedRoot(t)
	NeedPrograms(t, "fusermount3")
	if !allCanMount() {
		testenv.Skip(t, fuseDevice+" is not open to all users")
	}
}

// LandlockVersion returns the kernel's, or -1 if it has none.
func LandlockVersion() int {
	version, _, _ := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return int(version)
}

// NeedLandlock skips the test unless the kernel can confine a task.
func NeedLandlock(t *testing.T) {
	t.Helper()
	if LandlockVersion() < 3 {
		testenv.Skip(t, "it takes Landlock 3")
	}
}
