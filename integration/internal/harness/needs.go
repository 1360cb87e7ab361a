//go:build linux

package harness

import (
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/testenv"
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

// NeedRoot skips the test unless root runs it, with the right to mount, which a container's root often lacks.
func NeedRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Skip(t, "it takes root")
	}
	var held [2]unix.CapUserData
	Must(t, unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]))
	if held[0].Effective&(1<<unix.CAP_SYS_ADMIN) == 0 {
		testenv.Skip(t, "it takes CAP_SYS_ADMIN")
	}
}

// NeedMounts skips the test unless this user can mount with FUSE.
func NeedMounts(t *testing.T) {
	t.Helper()
	if err := unix.Access(fuseDevice, unix.R_OK|unix.W_OK); err != nil {
		testenv.Skip(t, "it takes "+fuseDevice+": "+err.Error())
	}
	if os.Geteuid() == 0 {
		NeedRoot(t)
	} else {
		NeedPrograms(t, "fusermount3")
	}
}

var tryNamespaces = sync.OnceValue(func() error {
	cmd := exec.Command("true")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWNET,
		Unshareflags: unix.CLONE_NEWNS, // Go then changes a mount, which some systems refuse in a user namespace
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
	}
	return cmd.Run()
})

// NeedNamespaces skips the test unless this user can make those of a task.
func NeedNamespaces(t *testing.T) {
	t.Helper()
	if err := tryNamespaces(); err != nil {
		testenv.Skip(t, "it takes user namespaces: "+err.Error())
	}
}

// needFor skips the test unless this machine can do what the product's arguments ask.
func needFor(t *testing.T, args []string) {
	t.Helper()
	has := func(flag string) bool { return slices.Contains(args, flag) }
	if len(args) == 0 || has("--help") || has("-h") {
		return
	}
	switch args[0] {
	case "mount":
		NeedMounts(t)
	case "run", "executor":
		NeedMounts(t)
		if !has("--no-sandbox") && !has("--landlock-only") {
			NeedNamespaces(t)
		}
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
