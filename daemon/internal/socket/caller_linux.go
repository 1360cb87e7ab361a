package socket

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// TasksOf returns the ids of the leases whose tasks the process at the other
// end of conn is part of. A task stays below its supervisor, whose environment it cannot change.
func TasksOf(conn net.Conn) (ids []string) {
	local, ok := conn.(*net.UnixConn)
	if !ok {
		return nil
	}
	raw, err := local.SyscallConn()
	if err != nil {
		return nil
	}
	var pid int32
	_ = raw.Control(func(fd uintptr) {
		if caller, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid = caller.Pid
		}
	})
	for pid > 1 {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		for entry := range strings.SplitSeq(string(environment), "\x00") {
			if id, found := strings.CutPrefix(entry, "AWCP_DELEGATION_ID="); found {
				ids = append(ids, id)
			}
		}
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		var state string
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &pid); err != nil {
			break
		}
	}
	return ids
}
