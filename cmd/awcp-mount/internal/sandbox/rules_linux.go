package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Sets of Landlock's rights.
const (
	readFile  = unix.LANDLOCK_ACCESS_FS_READ_FILE
	writeFile = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	useDevice = readFile | writeFile | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	// ofFiles are the only rights that a rule for anything but a directory may have.
	ofFiles = useDevice | unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX

	read       = readFile | unix.LANDLOCK_ACCESS_FS_READ_DIR | unix.LANDLOCK_ACCESS_FS_EXECUTE
	everything = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX<<1 - 1
	// A device node of the task's own making would open the disk to it.
	write = everything &^ (unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR)
)

// harmlessDevices are all that a task gets of /dev, which also has the disks and the user's other terminals.
var harmlessDevices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"}

func landlockABI() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// A ruleset refuses each right that it handles, except where a rule allows it.
type ruleset struct {
	file    *os.File
	handled uint64
}

func newRuleset(abi int) (*ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: everything}
	for since, right := range map[int]uint64{
		abiTruncate: unix.LANDLOCK_ACCESS_FS_TRUNCATE, abiIoctl: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV, abiSockets: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX,
	} {
		if abi < since {
			attr.Handled_access_fs &^= right
		}
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("landlock_create_ruleset", errno)
	}
	return &ruleset{os.NewFile(fd, "rules"), attr.Handled_access_fs}, nil
}

func (s *Sandbox) rules(task Task) (*os.File, error) {
	r, err := newRuleset(s.abi)
	if err != nil {
		return nil, err
	}
	r.allowAround("/", read, append(slices.Clone(task.Denied), "/dev"))
	for _, path := range s.options.Writable {
		r.allowAround(path, write, task.Denied)
	}
	for _, device := range harmlessDevices {
		r.allowAround(device, useDevice, nil)
	}
	for _, stream := range task.Streams {
		r.allowStream(stream)
	}
	if err := r.allow(task.Root, write); err != nil {
		return nil, errors.Join(fmt.Errorf("allow %s: %w", task.Root, err), r.file.Close())
	}
	return r.file, nil
}

// allowAround allows all of path but the denied. A rule covers everything
// beneath it, so on the way to a denied path only the siblings get one. What
// cannot be given a rule, such as a symlink or a file that has gone, stays closed.
func (r *ruleset) allowAround(path string, rights uint64, denied []string) {
	if withinAny(path, denied) {
		return
	}
	// These names are needed for a directory that can be passed through but not listed.
	var names []string
	for _, other := range denied {
		if rest, inside := beneath(other, path); inside {
			next, _, _ := strings.Cut(rest, "/")
			names = append(names, next)
		}
	}
	if len(names) == 0 {
		_ = r.allow(path, rights)
		return
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		r.allowAround(filepath.Join(path, name), rights, denied)
	}
}

// allow follows no symlink, and takes no stat, which would hang on a dead mount.
func (r *ruleset) allow(path string, rights uint64) error {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC | unix.O_DIRECTORY, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if errors.Is(err, unix.ENOTDIR) {
		how.Flags, rights = how.Flags&^unix.O_DIRECTORY, rights&ofFiles
		fd, err = unix.Openat2(unix.AT_FDCWD, path, &how)
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return r.add(fd, rights)
}

// allowStream makes /dev/stdout and its like work, with no more rights than the descriptor has. A pipe needs no rule.
func (r *ruleset) allowStream(stream *os.File) {
	info, statErr := stream.Stat()
	flags, err := unix.FcntlInt(stream.Fd(), unix.F_GETFL, 0)
	if statErr != nil || err != nil || info.IsDir() {
		return
	}
	rights := map[int]uint64{unix.O_RDONLY: readFile, unix.O_WRONLY: writeFile, unix.O_RDWR: useDevice}
	_ = r.add(int(stream.Fd()), rights[flags&unix.O_ACCMODE])
}

func (r *ruleset) add(fd int, rights uint64) error {
	attr := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.file.Fd(), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
	if errno != 0 {
		return os.NewSyscallError("landlock_add_rule", errno)
	}
	return nil
}
