package sandbox

import (
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// filterArch is zero where the filter has not been worked out.
var filterArch = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]

func canFilterCalls() bool {
	action := uint32(unix.SECCOMP_RET_KILL_PROCESS)
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, uintptr(unsafe.Pointer(&action)))
	return filterArch != 0 && errno == 0
}

// A filter is a run of instructions. Each that is given to when must end in an answer.
type filter = []unix.SockFilter

// Offsets in struct seccomp_data.
const (
	callOffset, archOffset, argumentsOffset = 0, 4, 16

	x32Calls = 1 << 30
)

func load(offset uint32) filter {
	return filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

// argument loads the low half of one, which is all that the kernel reads of an int.
func argument(n uint32) filter { return load(argumentsOffset + 8*n) }

func answer(action uint32) filter { return filter{{Code: unix.BPF_RET, K: action}} }

// when goes into then if what was loaded passes a test, and else past it.
func when(test uint16, value uint32, then ...filter) filter {
	body := slices.Concat(then...)
	return append(filter{{Code: unix.BPF_JMP | test, K: value, Jf: uint8(len(body))}}, body...)
}

func is(value uint32, then ...filter) filter { return when(unix.BPF_JEQ, value, then...) }

var (
	allow   = answer(unix.SECCOMP_RET_ALLOW)
	refuse  = answer(unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES))
	lacking = answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))
)

// filterCalls refuses what neither namespaces nor Landlock cover.
func filterCalls(p *Policy) error {
	program := slices.Concat(
		// Another architecture's calls have other numbers.
		load(archOffset), is(filterArch, load(callOffset), when(unix.BPF_JGE, x32Calls, refuse),
			// These type into the owner's terminal.
			is(unix.SYS_IOCTL, argument(1), is(unix.TIOCSTI, refuse), is(unix.TIOCLINUX, refuse), allow),
			// The kernel's keyrings hold credentials.
			is(unix.SYS_KEYCTL, lacking), is(unix.SYS_ADD_KEY, lacking), is(unix.SYS_REQUEST_KEY, lacking),
			networkFilter(p), allow),
		answer(unix.SECCOMP_RET_KILL_PROCESS),
	)
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}

// networkFilter refuses the families that no network namespace holds, such as a virtual machine's vsock.
func networkFilter(p *Policy) filter {
	internet, sends := allow, filter{}
	switch {
	case p.Network == Open:
		return nil
	case p.Network == Offline:
		internet = refuse
	case p.Kind == Landlock:
		// Landlock checks only connect, and only for plain TCP.
		const typeMask = 0xf
		internet = slices.Concat(argument(1), filter{{Code: unix.BPF_ALU | unix.BPF_AND, K: typeMask}},
			is(unix.SOCK_STREAM, argument(2), is(0, allow), is(unix.IPPROTO_TCP, allow), refuse), refuse)
		for call, flags := range map[uint32]uint32{unix.SYS_SENDTO: 3, unix.SYS_SENDMSG: 2, unix.SYS_SENDMMSG: 3} {
			sends = append(sends, is(call, argument(flags), when(unix.BPF_JSET, unix.MSG_FASTOPEN, refuse), allow)...)
		}
	}
	// A ring can make sockets without a system call.
	return slices.Concat(sends, is(unix.SYS_IO_URING_SETUP, refuse), is(unix.SYS_SOCKET, argument(0),
		is(unix.AF_UNIX, allow), is(unix.AF_NETLINK, allow), is(unix.AF_INET, internet), is(unix.AF_INET6, internet), refuse))
}
