package process

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// orphansAdopted is true because even a daemonised process stays a descendant.
const orphansAdopted = true

// self works even after an upgrade has replaced the binary.
func self() string { return "/proc/self/exe" }

func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// threadDiesWithParent renews dieWithParent, which only a process's first thread has, for one that is about to exec.
func threadDiesWithParent() { _ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0, 0, 0) }

func processes() []relative {
	var all []relative
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		p, state := relative{pid: pid}, ""
		// The program's name comes before, in brackets, and may hold anything.
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &p.parent, &p.group); err == nil {
			p.still = state == "T" || state == "t" || state == "Z"
			all = append(all, p)
		}
	}
	return all
}
