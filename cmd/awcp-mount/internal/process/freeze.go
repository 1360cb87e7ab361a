package process

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/taskdir"
)

// A process stops on its way out of the kernel. One that is waiting there cannot go on either, and is not waited for longer than this.
const stopLimit = 500 * time.Millisecond

// freeze stops all below a supervisor, or lets it go on. Parents stop first and go
// on last, so that no shell sees its child stopped.
func freeze(supervisor int, frozen bool) {
	if !frozen {
		for _, p := range slices.Backward(descendants(supervisor)) {
			_ = syscall.Kill(p.pid, syscall.SIGCONT)
		}
		return
	}
	told := map[int]bool{}
	for began, settled := time.Now(), false; !settled; time.Sleep(time.Millisecond) {
		settled = true
		for _, p := range descendants(supervisor) {
			if !told[p.pid] { // it may have been forked since the last look
				told[p.pid], settled = true, syscall.Kill(p.pid, syscall.SIGSTOP) != nil && settled
			}
			settled = settled && (p.still || time.Since(began) > stopLimit)
		}
	}
}

// offerSelf puts this program on the task's PATH, for its commands report and ask.
func (c *Command) offerSelf() string {
	bin := filepath.Join(taskdir.Own(c.Root), "bin")
	if program, err := os.Executable(); err == nil && os.Mkdir(bin, 0o700) == nil {
		_ = os.Symlink(program, filepath.Join(bin, "awcp-mount")) // otherwise the task finds its own, or none
	}
	return "PATH=" + os.Getenv("PATH") + string(filepath.ListSeparator) + bin
}
