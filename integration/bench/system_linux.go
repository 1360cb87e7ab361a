package main

import (
	"context"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

var mountTableEscaper = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)

// isMounted reads the mount table, since a stat would wait for the mount.
func isMounted(path string) (bool, error) {
	table, err := os.ReadFile("/proc/self/mounts")
	return strings.Contains(string(table), " "+mountTableEscaper.Replace(path)+" "), err
}

func forceUnmount(path string) error {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if os.Geteuid() == 0 {
		return runAll(ctx, command{"umount", "-l", path})
	}
	return runAll(ctx, command{"fusermount3", "-u", "-z", path})
}

// syncDisk writes out the dirty pages of the file system that holds dir.
func syncDisk(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Syncfs(int(file.Fd()))
}

func cpuModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return "unknown processor"
}

// memoryBytes returns 0 if the size is unknown.
func memoryBytes() uint64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)
	return uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // It has 32 bits on some machines.
}
