//go:build linux

package mount

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

var fidelitySpecial = fidelityCases{
	"a named pipe carries data": func(c *fidelityTrial) {
		c.equal("data", c.task("mkfifo -m 640 pipe; printf through > pipe & cat pipe; wait"), "through")
		c.both("stat -c '%F %a' pipe", "fifo 640")
		c.task("mv pipe moved; rm moved")
		c.both("ls", "")
	},
	// Its two ends are on different machines, so each side has a pipe of its own.
	"the owner's pipe is never opened for the task": func(c *fidelityTrial) {
		c.owner("mkfifo pipe")
		c.lend("neighbour", "reading this fetches the files around it")
		c.open(c.in("pipe"), os.O_RDWR)
		c.gives("a writer at the source", fidelityOpenAndClose(c.at("pipe"), os.O_WRONLY|unix.O_NONBLOCK), syscall.ENXIO)
	},
	"a socket takes connections": func(c *fidelityTrial) {
		// Through a descriptor, since an address has room for only a short path.
		dir := fmt.Sprint("/proc/self/fd/", c.open(c.mnt, os.O_RDONLY).Fd())
		listener, err := net.Listen("unix", dir+"/socket")
		c.must(err)
		defer listener.Close()
		c.both("stat -c %F socket", "socket")
		// The kernel finds the listener by inode, so that must outlast its cached name.
		c.owner("mv socket moved")
		c.agrees()
		client, err := net.Dial("unix", dir+"/moved")
		c.must(err)
		_, err = io.WriteString(client, "hello")
		c.must(err)
		c.must(client.Close())
		server, err := listener.Accept()
		c.must(err)
		defer server.Close()
		got, err := io.ReadAll(server)
		c.must(err)
		c.equal("data", string(got), "hello")
		c.must(os.Remove(c.in("moved")))
	},
	"mknod makes a plain file": func(c *fidelityTrial) {
		c.must(unix.Mknod(c.in("file"), unix.S_IFREG|0o600, 0))
		c.both("stat -c '%F %a' file", "regular empty file 600")
	},
	"device nodes are refused": func(c *fidelityTrial) {
		c.gives("a character device", unix.Mknod(c.in("char"), unix.S_IFCHR|0o600, int(unix.Mkdev(1, 3))), syscall.EPERM)
		c.gives("a block device", unix.Mknod(c.in("block"), unix.S_IFBLK|0o600, int(unix.Mkdev(240, 0))), syscall.EPERM)
		c.both("ls", "")
	},
	"inotify hears the task's changes": func(c *fidelityTrial) {
		c.owner("touch changed doomed leaving")
		c.agrees()
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		c.must(err)
		events := os.NewFile(uintptr(fd), "inotify")
		defer events.Close()
		_, err = unix.InotifyAddWatch(fd, c.mnt, unix.IN_ALL_EVENTS)
		c.must(err)
		c.task("echo text > changed; mkdir born; rm doomed; mv leaving arrived")

		unheard := map[string]uint32{
			"changed": unix.IN_MODIFY | unix.IN_CLOSE_WRITE, "born": unix.IN_CREATE, "doomed": unix.IN_DELETE,
			"leaving": unix.IN_MOVED_FROM, "arrived": unix.IN_MOVED_TO,
		}
		c.must(events.SetReadDeadline(time.Now().Add(harness.Promptly)))
		for buffer := make([]byte, 4096); len(unheard) > 0; {
			n, err := events.Read(buffer)
			if err != nil {
				c.Fatalf("no events %#x: %v", unheard, err)
			}
			for rest := bytes.NewBuffer(buffer[:n]); rest.Len() > 0; {
				var event unix.InotifyEvent
				c.must(binary.Read(rest, binary.NativeEndian, &event))
				name := unix.ByteSliceToString(rest.Next(int(event.Len)))
				if unheard[name] &^= event.Mask; unheard[name] == 0 {
					delete(unheard, name)
				}
			}
		}
	},
}
