package main

import (
	"context"
	"slices"

	"golang.org/x/sys/unix"
)

// isMounted reads the mount table, since a stat would wait for the mount.
func isMounted(path string) (bool, error) {
	n, err := unix.Getfsstat(nil, unix.MNT_NOWAIT)
	if err != nil {
		return false, err
	}
	table := make([]unix.Statfs_t, n)
	if _, err := unix.Getfsstat(table, unix.MNT_NOWAIT); err != nil {
		return false, err
	}
	return slices.ContainsFunc(table, func(mount unix.Statfs_t) bool {
		return unix.ByteSliceToString(mount.Mntonname[:]) == path
	}), nil
}

func forceUnmount(path string) error {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	return runAll(ctx, command{"umount", "-f", path})
}

// syncDisk writes out all dirty pages; macOS has no syncfs.
func syncDisk(string) error {
	return unix.Sync()
}

func cpuModel() string {
	model, err := unix.Sysctl("machdep.cpu.brand_string")
	if err != nil {
		return "unknown processor"
	}
	return model
}

// memoryBytes returns 0 if the size is unknown.
func memoryBytes() uint64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return size
}
