//go:build linux

package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const fuseDevice = "/dev/fuse"

// ownFUSEDevice lets all users mount on a machine that lets only root, and leaves the machine as it is.
// It starts this process again, in a mount namespace that has a device of its own.
func ownFUSEDevice() error {
	if os.Geteuid() != 0 || allCanMount() {
		return nil
	}
	var device unix.Stat_t
	if err := unix.Stat(fuseDevice, &device); err != nil {
		return fmt.Errorf("%s: %w", fuseDevice, err)
	}
	failed := make(chan error)
	go func() {
		// Only this thread enters the namespace. It becomes the process, or ends with the goroutine.
		runtime.LockOSThread()
		failed <- restartWithDevice(device.Rdev)
	}()
	return <-failed
}

func allCanMount() bool {
	info, err := os.Stat(fuseDevice)
	return err == nil && info.Mode().Perm()&0o006 == 0o006
}

func restartWithDevice(number uint64) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("make a mount namespace: %w", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	DropCopiedMounts()
	if err := bindDevice(number); err != nil {
		return fmt.Errorf("replace %s: %w", fuseDevice, err)
	}
	return unix.Exec(self, os.Args, os.Environ())
}

// DropCopiedMounts lets go of other packages' mounts. A copy in this namespace would keep each alive after its test has unmounted it.
func DropCopiedMounts() {
	table, _ := os.ReadFile("/proc/thread-self/mounts")
	for _, line := range slices.Backward(slices.Collect(strings.Lines(string(table)))) {
		if fields := strings.Fields(line); fields[2] == "fuse.awcp" && strings.HasPrefix(fields[1], os.TempDir()+"/") {
			_ = unix.Unmount(fields[1], unix.MNT_DETACH)
		}
	}
}

// bindDevice makes the node in a tmpfs, since the temporary directory may forbid devices.
func bindDevice(number uint64) error {
	dir, err := os.MkdirTemp("", "awcp-dev")
	if err != nil {
		return err
	}
	defer os.Remove(dir)
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, ""); err != nil {
		return err
	}
	node := filepath.Join(dir, "fuse")
	return errors.Join(
		unix.Mknod(node, unix.S_IFCHR, int(number)), unix.Chmod(node, 0o666),
		unix.Mount(node, fuseDevice, "", unix.MS_BIND, ""), unix.Unmount(dir, unix.MNT_DETACH))
}
