package process

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// orphansAdopted is false because macOS has no subreapers. An orphan is found
// only if it has stayed in the process group.
const orphansAdopted = false

func self() string {
	path, _ := os.Executable()
	return path
}

func adoptOrphans() {}

func dieWithParent() *syscall.SysProcAttr { return new(syscall.SysProcAttr) }

func threadDiesWithParent() {}

func processes() []relative {
	const stopped = 4 // SSTOP, which only SZOMB follows
	var all []relative
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range infos {
		all = append(all, relative{int(infos[i].Proc.P_pid), int(infos[i].Eproc.Ppid), int(infos[i].Eproc.Pgid), infos[i].Proc.P_stat >= stopped})
	}
	return all
}
