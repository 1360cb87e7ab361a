//go:build linux

package mount

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// fidelityLarge is more than the mount fetches on a first read.
const fidelityLarge = 6 << 20

var fidelityOpenFiles = fidelityCases{
	"an unlinked file stays usable": func(c *fidelityTrial) {
		file := c.open(c.in("temporary"), os.O_CREATE|os.O_RDWR)
		c.write(file, "before ")
		c.must(os.Remove(c.in("temporary")))
		c.write(file, "after")
		c.must(file.Truncate(14))
		c.must(file.Chmod(0o400))
		c.must(file.Sync())
		st := c.fstat(file)
		c.equal("size, links and mode", fmt.Sprintf("%d %d %o", st.Size, st.Nlink, st.Mode&0o777), "14 0 400")
		c.evict(file)
		c.must(c.reads(file, "before after\x00\x00")())
		c.both("ls -A", "")
	},
	// The unlink, the write and the last close all travel together.
	"an unlinked file is written and closed at once": func(c *fidelityTrial) {
		for range 10 {
			file := c.open(c.in("temporary"), os.O_CREATE|os.O_WRONLY)
			c.must(os.Remove(c.in("temporary")))
			c.write(file, "scratch")
			c.must(file.Close())
		}
		c.put("later", "unharmed")
		c.both("cat later", "unharmed")
	},
	"an unlinked file is read for the first time": func(c *fidelityTrial) {
		text := fidelityText("old", fidelityLarge)
		c.lendUnread("file", text)
		file := c.open(c.in("file"), os.O_RDONLY)
		c.must(os.Remove(c.in("file")))
		c.put("file", "successor")
		c.sync()
		c.must(c.reads(file, text)())
	},
	"an unlinked file is opened again through proc": func(c *fidelityTrial) {
		c.equal("content", c.task("exec 3> file; printf one >&3; rm file; printf two >> /proc/self/fd/3; cat /proc/self/fd/3"), "onetwo")
	},
	"a tree is removed around an open file": func(c *fidelityTrial) {
		c.put("out/logs/log", "")
		log := c.open(c.in("out/logs/log"), os.O_RDWR)
		c.write(log, "one ")
		c.task("rm -r out")
		c.write(log, "two")
		c.both("ls -A", "")
		c.must(c.reads(log, "one two")())
	},
	"the task saves over an open file": func(c *fidelityTrial) {
		old := fidelityText("old", fidelityLarge)
		c.lendUnread("page", old)
		reader := c.open(c.in("page"), os.O_RDONLY)
		draft := c.open(c.in("draft"), os.O_CREATE|os.O_EXCL|os.O_WRONLY)
		c.write(draft, "new")
		c.must(errors.Join(draft.Chmod(0o640), draft.Sync(), draft.Close(), os.Rename(c.in("draft"), c.in("page"))))
		c.both("stat -c '%n %s %a' *; cat page", "page 3 640\nnew")
		c.must(c.reads(reader, old)())
	},
	"writes to a file that the task replaced miss its successor": func(c *fidelityTrial) {
		c.lend("file", "old")
		old := c.open(c.in("file"), os.O_RDWR)
		c.task("printf new > next; mv next file")
		c.write(old, "OLD!")
		c.both("cat file", "new")
		c.must(c.reads(old, "OLD!")())
	},
	"writes follow the task's renames": func(c *fidelityTrial) {
		c.put("dir/log", "")
		log := c.open(c.in("dir/log"), os.O_WRONLY)
		c.write(log, "one ")
		c.task("mv dir/log dir/log.1; touch dir/log; mv dir moved")
		c.write(log, "two")
		c.both("cat moved/log.1; wc -c < moved/log", "one two0")
	},
	"writes follow the owner's renames": func(c *fidelityTrial) {
		c.lend("dir/log", "")
		log := c.open(c.in("dir/log"), os.O_WRONLY|os.O_APPEND)
		c.write(log, "one ")
		c.owner("mv dir/log dir/log.1; touch dir/log; mkdir above; mv dir above/moved")
		c.write(log, "two")
		c.must(log.Sync())
		c.must(harness.Holds(c.at("above/moved/log.1"), "one two")())
		c.must(harness.Holds(c.at("above/moved/log"), "")())
	},
	"reads follow the owner's rename": func(c *fidelityTrial) {
		text := fidelityText("old", fidelityLarge)
		c.lendUnread("file", text)
		file := c.open(c.in("file"), os.O_RDONLY)
		c.owner("mkdir dir; mv file dir/moved; echo successor > file")
		c.must(c.reads(file, text)())
	},
	"writes reach the name that is left": func(c *fidelityTrial) {
		c.lend("one", "old")
		c.owner("ln one two")
		file := c.open(c.in("one"), os.O_WRONLY)
		c.must(os.Remove(c.at("one")))
		c.write(file, "new")
		c.must(file.Sync())
		c.must(harness.Holds(c.at("two"), "new")())
	},
	"the owner removes a file that has been read": func(c *fidelityTrial) {
		c.lend("file", "cached")
		file := c.open(c.in("file"), os.O_RDONLY)
		c.must(os.Remove(c.at("file")))
		c.soon(harness.Absent(c.in("file")))
		c.must(c.reads(file, "cached")())
		c.becomes("links", func() any { return int(c.fstat(file).Nlink) }, 0)
	},
	"the owner replaces a file that has been read": func(c *fidelityTrial) {
		c.lend("file", "old")
		file := c.open(c.in("file"), os.O_RDONLY)
		c.replace("file", "new, and longer")
		c.soon(harness.Holds(c.in("file"), "new, and longer"))
		c.must(c.reads(file, "old")())
	},
	// A disk would keep the old file. The source is not told of opens, so it cannot.
	"the owner replaces a file that is partly read": func(c *fidelityTrial) {
		old := fidelityText("old", 4*fidelityLarge)
		c.lendUnread("file", old)
		file := c.open(c.in("file"), os.O_RDONLY)
		_, err := file.ReadAt(make([]byte, 100), 0)
		c.must(err)
		c.replace("file", strings.ReplaceAll(old, "old", "new"))
		got, err := io.ReadAll(file)
		if len(got) != len(old) {
			c.gives(fmt.Sprintf("a read that ends after %d of %d bytes", len(got), len(old)), err, syscall.ESTALE)
		}
		c.equal("what was read is of the old file", strings.HasPrefix(old, string(got)), true)
		c.must(os.Remove(c.at("file")))
	},
	"the owner truncates an open file": func(c *fidelityTrial) {
		text := fidelityText("old", 200_000)
		c.lend("file", text)
		file := c.open(c.in("file"), os.O_RDONLY)
		c.must(os.Truncate(c.at("file"), 10))
		c.must(os.Truncate(c.at("file"), 200_000))
		c.soon(c.reads(file, text[:10]+strings.Repeat("\x00", 200_000-10)))
	},
	"an open directory that is removed": func(c *fidelityTrial) {
		for _, path := range c.sides("dir") {
			c.must(os.Mkdir(c.in("dir"), 0o755))
			dir := c.open(c.in("dir"), os.O_RDONLY)
			c.must(os.Remove(path))
			c.soon(harness.Absent(c.in("dir")))
			c.gives("mkdir inside, after rmdir "+path, unix.Mkdirat(int(dir.Fd()), "inner", 0o755), syscall.ENOENT)
			c.becomes("links", func() any { return int(c.fstat(dir).Nlink) }, 0)
		}
	},
	"a running program is removed": func(c *fidelityTrial) {
		c.task(`cp /bin/sh sh; ./sh -ec 'rm sh; sync .; exec /proc/self/exe -c "printf alive > proof"'`)
		c.both("cat proof", "alive")
	},
	"a program runs as soon as it is built": func(c *fidelityTrial) {
		harness.NeedPrograms(c.T, "cc")
		for _, status := range []string{"11", "22"} {
			c.put("main.c", "int main(void) { return "+status+"; }\n")
			c.task("cc -o program main.c")
			c.both("./program || echo $?", status)
		}
	},
}

// Each mount here ends with a rescue, so no other case can share it.
func TestFidelityWriteToWhatTheOwnerReplaced(t *testing.T) {
	fidelityInSetups(t, func(t *testing.T, m fidelityMount) {
		c := m.trial(t)
		c.lend("file", "old")
		file := c.open(c.in("file"), os.O_WRONLY)
		c.replace("file", "the owner's")
		_, err := file.WriteString("the task's work")
		c.gives("write, or else fsync", errors.Join(err, file.Sync()), syscall.ESTALE)
		c.must(file.Close())
		c.soon(harness.Holds(c.in("file"), "the owner's"))

		m.Mount.Signal(syscall.SIGTERM)
		m.Mount.Fails("did not reach the source")
		c.must(harness.Holds(c.at("file"), "the owner's")())
		m.Sh(m.Mount.Says(`saved in (\S+)`), `grep -rq "the task's work" .`)
	})
}
