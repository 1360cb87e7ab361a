package kernel

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Killed reports whether a thread has SIGKILL pending, which is also how the
// kernel marks one that any other signal is about to end.
func Killed(thread uint32) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", thread))
	for line := range strings.Lines(string(status)) {
		if name, value, _ := strings.Cut(line, ":"); name == "SigPnd" || name == "ShdPnd" {
			if mask, _ := strconv.ParseUint(strings.TrimSpace(value), 16, 64); mask&(1<<(syscall.SIGKILL-1)) != 0 {
				return true
			}
		}
	}
	return false
}
