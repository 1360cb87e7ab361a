package sandbox

import (
	"math"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// keptCapabilities let root build and unpack as usual. Others, such as loading
// a module or reading the kernel's memory, would be ways out.
const keptCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE

// Enter confines the calling thread, which must be locked and go on to exec.
func Enter(rulesFD int, noNetwork bool) error {
	// This also keeps root from regaining its capabilities at the exec.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(rulesFD), 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	// Landlock checks a file only when it is opened, so the command inherits none but its three streams.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return os.NewSyscallError("close_range", err)
	}
	if err := dropCapabilities(); err != nil || !noNetwork {
		return err
	}
	return cutNetwork()
}

func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var had, kept [2]unix.CapUserData
	if err := unix.Capget(&header, &had[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	kept[0] = unix.CapUserData{Effective: had[0].Effective & keptCapabilities, Permitted: had[0].Permitted & keptCapabilities}
	return os.NewSyscallError("capset", unix.Capset(&header, &kept[0]))
}

// filterArch is zero where the filter has not been worked out.
var filterArch = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]

func canCutNetwork() bool {
	action := uint32(unix.SECCOMP_RET_KILL_PROCESS)
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, uintptr(unsafe.Pointer(&action)))
	return filterArch != 0 && errno == 0
}

// cutNetwork refuses every socket that could leave the machine. It uses
// seccomp because Landlock's network rules cover only some protocols.
func cutNetwork() error {
	const (
		load, equal, atLeast, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGE, unix.BPF_RET
		// Offsets in struct seccomp_data.
		call, arch, firstArgument = 0, 4, 16
		x32Calls                  = 1 << 30
	)
	refuse := unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)}
	allow := unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW}
	// Jt and Jf are how many instructions to skip if a comparison is true or false.
	filter := []unix.SockFilter{
		// Another architecture's calls have other numbers.
		{Code: load, K: arch},
		{Code: equal, K: filterArch, Jt: 1}, {Code: answer, K: unix.SECCOMP_RET_KILL_PROCESS},
		{Code: load, K: call},
		{Code: atLeast, K: x32Calls, Jf: 1}, refuse,
		// A ring can make sockets without a system call.
		{Code: equal, K: unix.SYS_IO_URING_SETUP, Jf: 1}, refuse,
		{Code: equal, K: unix.SYS_SOCKET, Jt: 1}, allow,
		{Code: load, K: firstArgument},
		{Code: equal, K: unix.AF_UNIX, Jf: 1}, allow,
		{Code: equal, K: unix.AF_NETLINK, Jf: 1}, allow,
		refuse,
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
