package process

import (
	"slices"
	"syscall"
	"time"
)

// A process stops on its way out of the kernel. One that is waiting there cannot go on either, and is not waited for longer than this.
const stopLimit = 500 * time.Millisecond

// Freeze stops all below the supervisor, or lets it go on. Parents stop first and go
// on last, so that no shell sees its child stopped.
func (s *Supervisor) Freeze(frozen bool) {
	if !frozen {
		for _, p := range slices.Backward(descendants(s.pid)) {
			_ = syscall.Kill(p.pid, syscall.SIGCONT)
		}
		return
	}
	told := map[int]bool{}
	for began, settled := time.Now(), false; !settled; time.Sleep(time.Millisecond) {
		settled = true
		for _, p := range descendants(s.pid) {
			if !told[p.pid] { // it may have been forked since the last look
				told[p.pid], settled = true, syscall.Kill(p.pid, syscall.SIGSTOP) != nil && settled
			}
			settled = settled && (p.still || time.Since(began) > stopLimit)
		}
	}
}
