//go:build linux

package mount

import (
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

var fidelitySpace = fidelityCases{
	"statfs describes the source's disk": func(c *fidelityTrial) {
		var shown, disk unix.Statfs_t
		c.must(unix.Statfs(c.mnt, &shown))
		c.must(unix.Statfs(c.src, &disk))
		bytes := func(st unix.Statfs_t, blocks uint64) int64 { return int64(blocks) * st.Frsize }
		c.equal("size", bytes(shown, shown.Blocks), bytes(disk, disk.Blocks))
		c.equal("longest name", shown.Namelen, disk.Namelen)
		// Other tests use the disk meanwhile.
		got, want := bytes(shown, shown.Bavail), bytes(disk, disk.Bavail)
		if got == 0 || max(got-want, want-got) > bytes(disk, disk.Blocks)/20 {
			c.Errorf("%d bytes are available, want about %d", got, want)
		}
	},
	"fallocate grows a file and reserves the room": func(c *fidelityTrial) {
		const size = 2 << 20
		c.put("file", "kept")
		c.must(unix.Fallocate(int(c.open(c.in("file"), os.O_WRONLY).Fd()), 0, 0, size))
		for _, path := range c.sides("file") {
			c.must(harness.Holds(path, "kept"+strings.Repeat("\x00", size-4))())
			c.equal("room is reserved for "+path, c.stat(path).Blocks*512 >= size, true)
		}
	},
	"fallocate can keep the size": func(c *fidelityTrial) {
		c.put("file", "kept")
		fd := int(c.open(c.in("file"), os.O_WRONLY).Fd())
		c.must(unix.Fallocate(fd, 0, 0, 2))
		c.must(unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, 0, 1<<20))
		c.both("cat file", "kept")
		c.equal("room is reserved", c.stat(c.at("file")).Blocks*512 >= 1<<20, true)
	},
	"a punched hole reads as zeros": func(c *fidelityTrial) {
		text := fidelityText("data", 600_000)
		c.lend("file", text)
		file := c.open(c.in("file"), os.O_RDWR)
		c.must(unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 1001, 400_000))
		for _, path := range c.sides("file") {
			c.must(harness.Holds(path, text[:1001]+strings.Repeat("\x00", 400_000)+text[401_001:])())
		}
		c.equal("room is freed", c.stat(c.at("file")).Blocks*512 < 300_000, true)
	},
	// Some disks have these. Callers fall back to writing when told so.
	"other kinds of fallocate are unsupported": func(c *fidelityTrial) {
		c.put("file", fidelityText("data", 16384))
		fd := int(c.open(c.in("file"), os.O_RDWR).Fd())
		c.gives("zeroing a range", unix.Fallocate(fd, unix.FALLOC_FL_ZERO_RANGE, 0, 4096), syscall.EOPNOTSUPP)
		c.gives("collapsing a range", unix.Fallocate(fd, unix.FALLOC_FL_COLLAPSE_RANGE, 0, 4096), syscall.EOPNOTSUPP)
	},
	"a write far past the end leaves a hole": func(c *fidelityTrial) {
		const offset = 5 << 30
		_, err := c.open(c.in("sparse"), os.O_CREATE|os.O_WRONLY).WriteAt([]byte("end"), offset)
		c.must(err)
		c.both("stat -c %s sparse; tail -c 5 sparse", "5368709123\n\x00\x00end")
		for _, path := range c.sides("sparse") {
			c.equal(path+" is sparse", c.stat(path).Blocks*512 < 1<<20, true)
		}
		c.must(os.Remove(c.in("sparse")))
	},
	"what was cut off does not come back": func(c *fidelityTrial) {
		text := fidelityText("data", 300_000)
		c.lend("file", text)
		c.task("truncate -s 5 file; truncate -s 300000 file")
		c.must(harness.Holds(c.in("file"), text[:5]+strings.Repeat("\x00", 300_000-5))())
	},
	// Both programs skip what the block count or SEEK_DATA calls a hole.
	"sparse copies lose no data": func(c *fidelityTrial) {
		harness.NeedPrograms(c.T, "tar")
		c.task(`truncate -s 1M sparse; printf middle | dd of=sparse bs=1 seek=500000 conv=notrunc status=none; printf small > small
			mkdir out; tar -cS sparse small | tar -xC out; cp sparse copy`)
		c.both(`cmp sparse copy; cmp sparse out/sparse; cat copy out/small | tr -d '\0'`, "middlesmall")
	},
	"a patch to an unread file keeps the rest": func(c *fidelityTrial) {
		text := fidelityText("data", 1<<20)
		c.lendUnread("file", text)
		_, err := c.open(c.in("file"), os.O_WRONLY).WriteAt([]byte("patch"), 262_142)
		c.must(err)
		c.must(harness.Holds(c.in("file"), text[:262_142]+"patch"+text[262_147:])())
	},
}
