package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A socket belongs to the network that it was made in, whoever holds it. So the
// supervisor only makes sockets, and the runner listens and connects with them.

// serveSockets answers each byte, which is an address family, with an errno and a TCP socket.
func serveSockets() {
	for family := make([]byte, 1); ; {
		if n, err := unix.Read(socketsFD, family); errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			return
		}
		fd, err := unix.Socket(int(family[0]), unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if errno, failed := errors.AsType[syscall.Errno](err); failed {
			_, _ = unix.Write(socketsFD, []byte{byte(errno)})
			continue
		}
		_ = unix.Sendmsg(socketsFD, []byte{0}, unix.UnixRights(fd), nil, unix.MSG_NOSIGNAL)
		_ = unix.Close(fd)
	}
}

func (s *Supervisor) socket(family byte) (int, error) {
	s.asking.Lock()
	defer s.asking.Unlock()
	errno, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4))
	_, writeErr := s.sockets.Write([]byte{family})
	_, n, _, _, err := s.sockets.ReadMsgUnix(errno, control)
	if err := cmp.Or(writeErr, err); err != nil {
		return -1, fmt.Errorf("the task's supervisor has gone: %w", err)
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			return fds[0], nil
		}
	}
	return -1, os.NewSyscallError("socket", cmp.Or(syscall.Errno(errno[0]), unix.EMFILE))
}

// swapSocket puts one of the command's network in the place of one that package net has just made.
func (s *Supervisor) swapSocket(network, _ string, raw syscall.RawConn) error {
	family := byte(unix.AF_INET)
	if network == "tcp6" {
		family = unix.AF_INET6
	}
	theirs, err := s.socket(family)
	if err != nil {
		return err
	}
	defer unix.Close(theirs)
	controlErr := raw.Control(func(ours uintptr) { err = unix.Dup3(theirs, int(ours), unix.O_CLOEXEC) })
	return cmp.Or(controlErr, err)
}

// raiseLoopback needs no privilege, since the user who makes a user namespace has all of them in it.
func (s *Supervisor) raiseLoopback() error {
	if !s.OwnNetwork() {
		return nil
	}
	fd, err := s.socket(unix.AF_INET)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, _ := unix.NewIfreq("lo")
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return os.NewSyscallError("ioctl", unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request))
}

// Listening returns the TCP ports that are open in a network of the command's own.
func (s *Supervisor) Listening() (ports []uint16) {
	const listen = "0A"
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", s.pid, table))
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listen {
				_, hex, _ := strings.Cut(fields[1], ":")
				port, _ := strconv.ParseUint(hex, 16, 16)
				ports = append(ports, uint16(port))
			}
		}
	}
	return ports
}
