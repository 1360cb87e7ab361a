package watch

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Complete is true where the system reports every change of a name.
const Complete = true

// systemShare leaves half of the user's inotify watches to their editor.
func systemShare() int {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		limit = 8192 // the kernel's least default
	}
	return limit / 2
}

func costOf(string) int { return 1 }

// losesEvents excepts the error from dropping the watch of a directory that
// was moved and then removed.
func losesEvents(err error) bool { return !errors.Is(err, syscall.EINVAL) }
