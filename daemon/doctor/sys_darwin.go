package doctor

import (
	"fmt"
	"syscall"
)

// Mounts watch with a quarter of the descriptors, and with 16,384 at most.
const ampleDescriptors = 1 << 16

func checkWatches() Finding {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	detail := fmt.Sprintf("mounts may watch %d files in all, and poll the rest", min(limit.Cur, ampleDescriptors)/4)
	if limit.Cur < ampleDescriptors {
		return Finding{"watches", Warned, detail, fmt.Sprintf("sudo sysctl kern.maxfilesperproc=%d", ampleDescriptors)}
	}
	return Finding{"watches", Passed, detail, ""}
}
