//go:build linux

package mount

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/player"
)

// fidelityLockers are the calls that programs take a lock file with. Each may use up spare.
var fidelityLockers = map[string]func(spare, lock string) error{
	"exclusive create":  func(_, lock string) error { return fidelityOpenAndClose(lock, os.O_CREATE|os.O_EXCL|os.O_WRONLY) },
	"mkdir":             func(_, lock string) error { return os.Mkdir(lock, 0o755) },
	"symlink":           os.Symlink,
	"link":              os.Link,
	"no-replace rename": player.Rename(unix.RENAME_NOREPLACE),
}

func fidelityOpenAndClose(path string, flags int) error {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

var fidelityExclusion = fidelityCases{
	"a lock that the owner has just taken": func(c *fidelityTrial) {
		c.lend("spare", "")
		for name, take := range fidelityLockers {
			c.must(harness.Absent(c.in(name))())
			harness.Put(c.T, c.at(name), "owner's")
			c.gives(name, take(c.in("spare"), c.in(name)), syscall.EEXIST)
			c.must(harness.Holds(c.at(name), "owner's")())
		}
	},
	"a lock that the task has just taken": func(c *fidelityTrial) {
		for name, take := range fidelityLockers {
			c.put("spare for "+name, "")
			c.must(take(c.in("spare for "+name), c.in(name)))
			c.gives("the owner, after "+name, os.Mkdir(c.at(name), 0o755), syscall.EEXIST)
		}
	},
	"a lock implies fresh reads": func(c *fidelityTrial) {
		c.lend(".git/refs/edited", "0")
		c.lend(".git/refs/saved", "0")
		for round := 1; round <= 10; round++ {
			value, added := strconv.Itoa(round), fmt.Sprint(".git/refs/added", round)
			c.must(harness.Absent(c.in(added))())
			harness.Put(c.T, c.at(".git/refs/edited"), value)
			c.replace(".git/refs/saved", value)
			harness.Put(c.T, c.at(added), value)

			c.must(fidelityOpenAndClose(c.in(".git/refs/lock"), os.O_CREATE|os.O_EXCL))
			for _, name := range []string{".git/refs/saved", ".git/refs/edited", added} {
				c.must(harness.Holds(c.in(name), value)())
			}
			c.must(os.Remove(c.in(".git/refs/lock")))
		}
	},
	"both sides count under a lock file": func(c *fidelityTrial) {
		const each = 10
		c.lend(".git/refs/count", "0")
		var counters sync.WaitGroup
		for _, path := range c.sides(".git/refs/count") {
			counters.Go(func() {
				for range each {
					if err := fidelityIncrement(path); err != nil {
						c.Error(err)
						return
					}
					time.Sleep(5 * time.Millisecond) // gives the other side a turn
				}
			})
		}
		counters.Wait()
		c.sync()
		c.must(harness.Holds(c.at(".git/refs/count"), strconv.Itoa(2*each))())
	},
	"a no-replace rename moves only to a free name": func(c *fidelityTrial) {
		move := fidelityLockers["no-replace rename"]
		c.task("mkdir own; printf moving > own/a; printf staying > own/b")
		c.gives("a taken name", move(c.in("own/a"), c.in("own/b")), syscall.EEXIST)
		c.must(move(c.in("own/a"), c.in("own/c")))
		c.both("grep -r . own | sort", "own/b:staying\nown/c:moving")
	},
	"flock holds within the mount": func(c *fidelityTrial) {
		first := c.open(c.in("lock"), os.O_CREATE|os.O_RDWR)
		c.must(unix.Flock(int(first.Fd()), unix.LOCK_EX))
		// The lock is the file's, and must outlast what the kernel has cached of its name.
		c.sync()
		c.owner("printf edited > lock; mv lock moved")
		c.soon(harness.Holds(c.in("moved"), "edited"))
		second := c.open(c.in("moved"), os.O_RDWR)
		try := func() error { return unix.Flock(int(second.Fd()), unix.LOCK_SH|unix.LOCK_NB) }
		c.gives("a second flock", try(), syscall.EWOULDBLOCK)
		c.must(first.Close())
		c.soon(try)
	},
	"range locks hold within the mount": func(c *fidelityTrial) {
		c.lend("db", "0123456789")
		first, second := c.open(c.in("db"), os.O_RDWR), c.open(c.in("db"), os.O_RDWR)
		lock := func(file *os.File, kind int16, start int64) error {
			return unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: start, Len: 4})
		}
		c.must(lock(first, unix.F_WRLCK, 0))
		c.gives("an overlapping lock", lock(second, unix.F_RDLCK, 3), syscall.EAGAIN)
		c.must(lock(second, unix.F_WRLCK, 4))
		c.must(lock(first, unix.F_UNLCK, 0))
		c.must(lock(second, unix.F_WRLCK, 0))
	},
}

// fidelityIncrement updates a number the way git updates a ref.
func fidelityIncrement(path string) error {
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(time.Millisecond) {
		err := fidelityOpenAndClose(path+".lock", os.O_CREATE|os.O_EXCL)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrExist) || time.Now().After(deadline) {
			return fmt.Errorf("lock %s: %w", path, err)
		}
	}
	text, readErr := os.ReadFile(path)
	count, parseErr := strconv.Atoi(string(text))
	return errors.Join(readErr, parseErr, os.WriteFile(path+".lock", []byte(strconv.Itoa(count+1)), 0o644), os.Rename(path+".lock", path))
}
