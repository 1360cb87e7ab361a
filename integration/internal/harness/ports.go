//go:build linux

package harness

import (
	"strconv"
	"sync/atomic"
	"syscall"
)

// The kernel hands out no port this low by itself.
const firstPort = 20000

var portsTried atomic.Int32

// FreeAddress returns one that a process can listen on, also again after a restart.
func FreeAddress() string {
	for {
		port := firstPort + int(portsTried.Add(1))
		if claim(port) && isFree(port) {
			return "127.0.0.1:" + strconv.Itoa(port)
		}
	}
}

// claim keeps a port from other test packages until this process ends, by taking a socket's name.
func claim(port int) bool {
	fd, _ := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	err := syscall.Bind(fd, &syscall.SockaddrUnix{Name: "@awcp-test-port-" + strconv.Itoa(port)})
	if err != nil {
		_ = syscall.Close(fd)
	}
	return err == nil
}

// isFree binds without listening, since a child that is being started would keep a listener open for a moment.
func isFree(port int) bool {
	fd, _ := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	defer syscall.Close(fd)
	_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	return syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}}) == nil
}
