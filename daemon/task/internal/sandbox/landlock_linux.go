package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
)

// Only go-landlock's system calls are used. Its Config would follow symlinks to the file that a rule
// is for, and would either refuse an older kernel or drop rights and scopes without saying which.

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

// The versions of Landlock that brought what is used here.
const (
	// Before abiRefer no file could move to another directory, which no build survives.
	abiRefer    = 2
	abiTruncate = 3
	abiPorts    = 4
	abiIoctl    = 5
	abiScopes   = 6
	abiSockets  = 9
)

func landlockABI() int {
	abi, _ := landlock.LandlockGetABIVersion()
	return max(abi, 0)
}

// A ruleset refuses each right that it handles, except where a rule allows it.
type ruleset struct {
	fd      int
	handled uint64
}

func newRuleset(abi int, network uint64) (*ruleset, error) {
	attr := landlock.RulesetAttr{HandledAccessFS: everything, HandledAccessNet: network}
	for since, right := range map[int]uint64{
		abiTruncate: unix.LANDLOCK_ACCESS_FS_TRUNCATE, abiIoctl: unix.LANDLOCK_ACCESS_FS_IOCTL_DEV, abiSockets: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX,
	} {
		if abi < since {
			attr.HandledAccessFS &^= right
		}
	}
	if abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	fd, err := landlock.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, os.NewSyscallError("landlock_create_ruleset", err)
	}
	r := &ruleset{fd, attr.HandledAccessFS}
	for stream := range 3 {
		r.allowStream(stream)
	}
	return r, nil
}

// viewRules are a second layer, inside a view. They are nil where the kernel has no Landlock.
func viewRules(view layout) (*ruleset, error) {
	if landlockABI() < abiRefer {
		return nil, nil
	}
	r, err := newRuleset(landlockABI(), 0)
	if err != nil {
		return nil, err
	}
	err = r.allow("/", read)
	for path, m := range view {
		switch m.kind {
		case device, terminals:
			err = cmp.Or(err, r.allow(path, useDevice))
		case writable, placed, memory:
			err = cmp.Or(err, r.allow(path, write))
		default:
		}
	}
	return r, err
}

// machineRules stand alone. What cannot be given a rule, such as a symlink or a file that has gone, stays closed.
func machineRules(p *Policy) (*ruleset, error) {
	var network uint64
	if p.Network == Filtered {
		network = unix.LANDLOCK_ACCESS_NET_CONNECT_TCP | unix.LANDLOCK_ACCESS_NET_BIND_TCP
	}
	r, err := newRuleset(landlockABI(), network)
	if err != nil {
		return nil, err
	}
	for rights, allowed := range map[uint64][]string{read: append(p.Read, "/proc"), write: p.Write} {
		for _, path := range paths.ResolveAll(allowed) {
			around(path, append(p.Closed, "/dev"), nil, func(part string) { _ = r.allow(part, rights) })
		}
	}
	for _, path := range append(harmlessDevices, "/dev/ptmx") {
		_ = r.allow(path, useDevice)
	}
	for _, place := range p.Places {
		err = cmp.Or(err, r.allow(place.Dir, write))
	}
	for _, port := range p.Ports {
		err = cmp.Or(err, r.allowPort(port))
	}
	return r, err
}

// enforce confines the calling thread. It does nothing for a nil ruleset.
func (r *ruleset) enforce() error {
	if r == nil {
		return nil
	}
	return os.NewSyscallError("landlock_restrict_self", landlock.LandlockRestrictSelf(r.fd, 0))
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
		return fmt.Errorf("allow %s: %w", path, err)
	}
	defer unix.Close(fd)
	return r.add(fd, rights)
}

// allowStream makes /dev/stdout and its like work, with no more rights than the descriptor has. A pipe needs no rule.
func (r *ruleset) allowStream(fd int) {
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return
	}
	rights := map[int]uint64{unix.O_RDONLY: readFile, unix.O_WRONLY: writeFile, unix.O_RDWR: useDevice}
	_ = r.add(fd, rights[flags&unix.O_ACCMODE])
}

func (r *ruleset) allowPort(port uint16) error {
	attr := landlock.NetPortAttr{AllowedAccess: landlock.AccessNetConnectTCP, Port: uint64(port)}
	return os.NewSyscallError("landlock_add_rule", landlock.LandlockAddNetPortRule(r.fd, &attr, 0))
}

func (r *ruleset) add(fd int, rights uint64) error {
	attr := landlock.PathBeneathAttr{AllowedAccess: rights & r.handled, ParentFd: fd}
	return os.NewSyscallError("landlock_add_rule", landlock.LandlockAddPathBeneathRule(r.fd, &attr, 0))
}
