package sandbox

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// consolePath gives the task's terminal a name, since its /dev/pts has only those that it makes.
const consolePath = "/dev/console"

// A descriptor leads to its file through the machine's own mount, where the task could change its mode.
// So each stream that has a path is opened again, through a read-only one.

// streamPath returns where a stream's file is. A pipe, a socket or a deleted file is nowhere.
func streamPath(fd int) string {
	path, _ := os.Readlink(descriptorPath(fd))
	var held, named unix.Stat_t
	if unix.Fstat(fd, &held) != nil || unix.Stat(path, &named) != nil || held.Dev != named.Dev || held.Ino != named.Ino {
		return ""
	}
	return path
}

// findConsole returns the task's terminal, if it has one, and the streams that lead to it.
func findConsole() (console string, streams []int) {
	for fd := range 3 {
		if path := streamPath(fd); term.IsTerminal(fd) && path != "" && (console == "" || path == console) {
			console, streams = path, append(streams, fd)
		}
	}
	return console, streams
}

// reopenStreams comes before the view is entered.
func reopenStreams() error {
	for fd := range 3 {
		if path := streamPath(fd); path != "" {
			tree, err := mount{kind: device, from: path}.open()
			if err != nil {
				return err
			}
			reopen(fd, descriptorPath(tree))
		}
	}
	return nil
}

// reopen leaves a stream that the user may not open, as after su. It is then not theirs to change either.
func reopen(fd int, path string) {
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	fresh, err := unix.Open(path, flags&(unix.O_ACCMODE|unix.O_NONBLOCK)|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fresh)
	if offset, err := unix.Seek(fd, 0, io.SeekCurrent); err == nil {
		_, _ = unix.Seek(fresh, offset, io.SeekStart)
	}
	_ = unix.Dup3(fresh, fd, 0)
}

// MustRelay reports whether a stream has to reach the task through a pipe, since it cannot be opened again read-only.
func MustRelay(stream *os.File) (relay bool) {
	if raw, err := stream.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			info, err := stream.Stat()
			flags, _ := unix.FcntlInt(fd, unix.F_GETFL, 0)
			reopens := err == nil && (info.Mode()&os.ModeCharDevice != 0 || (info.Mode().IsRegular() && flags&unix.O_ACCMODE == unix.O_RDONLY))
			relay = !reopens && streamPath(int(fd)) != ""
		})
	}
	return relay
}
