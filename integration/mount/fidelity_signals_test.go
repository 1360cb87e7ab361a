//go:build linux

package mount

import (
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/player"
)

// These calls wait for the source, so on a far link each is interrupted many times.
var fidelitySignals = fidelityCases{
	"a handled signal fails no call": func(c *fidelityTrial) {
		text := fidelityText("cold", 1<<20)
		c.lendUnread("cold", text)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		thread := unix.Gettid()
		stop := c.meanwhile(func(int) error {
			time.Sleep(200 * time.Microsecond)
			return unix.Tgkill(os.Getpid(), thread, unix.SIGWINCH)
		})
		defer stop()

		// Package unix, unlike os, does not try again after EINTR.
		call := func(name string, err error) {
			c.Helper()
			c.must(os.NewSyscallError(name, err))
		}
		cold, err := unix.Open(c.in("cold"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
		call("open", err)
		defer unix.Close(cold)
		got := make([]byte, len(text))
		n, err := unix.Read(cold, got)
		call("read", err)
		c.equal("all was read", string(got[:n]) == text, true)

		fd, err := unix.Open(c.in("file"), unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY|unix.O_APPEND|unix.O_CLOEXEC, 0o644)
		call("create", err)
		for range 3 {
			_, err = unix.Write(fd, []byte("once "))
			call("write", err)
			call("fsync", unix.Fsync(fd))
		}
		call("fallocate", unix.Fallocate(fd, 0, 0, 15))
		call("close", unix.Close(fd))
		call("mkdir", unix.Mkdir(c.in("dir"), 0o755))
		call("link", unix.Link(c.in("file"), c.in("twin")))
		call("rename", player.Rename(unix.RENAME_NOREPLACE)(c.in("twin"), c.in("moved")))
		call("statfs", unix.Statfs(c.mnt, new(unix.Statfs_t)))
		call("rmdir", unix.Rmdir(c.in("dir")))
		stop()
		c.both("ls; cat moved", "cold\nfile\nmoved\nonce once once ")
	},
	"stopping and continuing fails no call": func(c *fidelityTrial) {
		p := c.start(c.mnt, "exec mkdir 1 2 3 4 5 6 7 8")
		for deadline := time.Now().Add(harness.Patience); p.Running() && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			p.Signal(syscall.SIGSTOP)
			p.Signal(syscall.SIGCONT)
		}
		p.Succeeds()
		c.both("echo *", "1 2 3 4 5 6 7 8")
	},
	// The call that was cut short may or may not happen, but both sides must agree on which.
	"a killed caller leaves no ghost": func(c *fidelityTrial) {
		p := c.start(c.mnt, "exec mkdir $(seq 1000)")
		c.soon(harness.Exists(c.at("3")))
		p.Kill()
		c.sync()
		for _, name := range c.list(c.src) {
			c.soon(harness.Exists(c.in(name)))
		}
	},
}
