package socket

import "net"

// TasksOf knows of none: here a task can leave its supervisor.
func TasksOf(net.Conn) []string { return nil }
