package doctor

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Mounts share half of the watches, and a monorepo has some 30,000 directories.
const ampleWatches = 1 << 16

func checkWatches() Finding {
	fd, err := syscall.InotifyInit1(syscall.IN_CLOEXEC)
	if err != nil {
		return Finding{"watches", Warned, fmt.Sprintf("inotify is refused (%v), so your edits are found by polling", err), sysctl("max_user_instances=1024")}
	}
	_ = syscall.Close(fd)
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	detail := fmt.Sprintf("mounts may watch %d directories in all", limit/2)
	if limit < ampleWatches {
		return Finding{"watches", Warned, detail + ", and poll the rest", sysctl("max_user_watches=524288")}
	}
	return Finding{"watches", Passed, detail, ""}
}

func sysctl(setting string) string {
	return "echo fs.inotify." + setting + " | sudo tee -a /etc/sysctl.d/60-awcp.conf && sudo sysctl --system"
}
