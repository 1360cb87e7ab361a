//go:build linux

package mount

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/player"
)

var fidelityIdentity = fidelityCases{
	"the source's numbers are shown": func(c *fidelityTrial) {
		c.owner("mkdir -p dir/a dir/b; echo text > file; ln file twin; ln -s file link; mkfifo pipe")
		const describe = "stat -c '%n %i %h %s %b %y %z' dir dir/a file twin link pipe"
		c.agrees()
		c.becomes("attributes", func() any { return c.task(describe) }, c.owner(describe))
	},
	"a made file keeps its number": func(c *fidelityTrial) {
		c.put("dir/file", "one")
		file, dir := c.stat(c.in("dir/file")).Ino, c.stat(c.in("dir")).Ino
		c.must(os.Rename(c.in("dir/file"), c.in("dir/renamed")))
		c.sync()
		c.owner("mv dir moved; printf two > moved/renamed")
		c.soon(harness.Holds(c.in("moved/renamed"), "two"))
		c.equal("the file's inode", c.stat(c.in("moved/renamed")).Ino, file)
		c.equal("the directory's inode", c.stat(c.in("moved")).Ino, dir)
	},
	"no two files share a number": func(c *fidelityTrial) {
		c.owner("touch $(seq -f lent%g 20)")
		c.task("touch $(seq -f made%g 20)")
		c.sync()
		c.agrees()
		c.equal("distinct inodes", c.task("stat -c %d:%i * | sort -u | wc -l"), "40")
	},
	"a number that the source reuses is another file": func(c *fidelityTrial) {
		for i := range 4 {
			c.put("made", "the task's")
			held := c.open(c.in("made"), os.O_RDONLY)
			c.sync()
			c.must(os.Remove(c.at("made")))
			c.lend(fmt.Sprint("next", i), "the owner's")
			if c.reads(held, "the owner's")() == nil {
				c.Fatal("a descriptor of the removed file reads its successor")
			}
			c.soon(harness.Absent(c.in("made")))
		}
	},
	"hard links made by the task": func(c *fidelityTrial) {
		c.put("one", "short")
		c.must(os.Link(c.in("one"), c.in("two")))
		c.must(harness.Holds(c.in("two"), "short")())
		c.put("one", "somewhat longer")
		c.must(os.Chmod(c.in("one"), 0o600))
		c.both("test one -ef two; stat -c '%h %a' one two; cat two", "2 600\n2 600\nsomewhat longer")
		c.must(os.Remove(c.in("one")))
		c.both("printf . >> two; stat -c %h two", "1")
	},
	"hard links made by the owner": func(c *fidelityTrial) {
		c.lend("a/one", "short")
		c.owner("mkdir b; ln a/one b/two")
		c.agrees()
		c.put("b/two", "somewhat longer")
		c.both("test a/one -ef b/two; cat a/one", "somewhat longer")
		c.must(os.Remove(c.at("b/two")))
		c.becomes("links", func() any { return c.task("stat -c %h a/one") }, "1")
	},
	"the owner edits through one of two names": func(c *fidelityTrial) {
		c.task("mkdir a b; printf one > a/file; ln a/file b/file")
		c.sync()
		c.agrees()
		harness.Put(c.T, c.at("a/file"), "two")
		c.soon(harness.Holds(c.in("b/file"), "two"))
	},
	"a rename over one of two names parts them": func(c *fidelityTrial) {
		c.task("printf old > one; ln one two; printf new > next; mv next one")
		c.both("stat -c %h one two; cat one two", "1\n1\nnewold")
	},
	"a rename between two names of one file does nothing": func(c *fidelityTrial) {
		c.task("touch one; ln one two")
		c.must(unix.Rename(c.in("one"), c.in("two")))
		c.both("stat -c %h one two", "2\n2")
	},
	"a symlink can have two names": func(c *fidelityTrial) {
		c.task("ln -s nowhere one; ln -P one two")
		c.both("stat -c %h one; readlink two", "2\nnowhere")
	},
	"a directory counts its subdirectories": func(c *fidelityTrial) {
		c.task("mkdir -p a/x a/y a/z b/empty; touch a/file; rmdir a/x; mv a/y b/; mv -T a/z b/empty")
		got := c.task("stat -c %h . a b")
		c.sync()
		c.equal("links", got, c.owner("stat -c %h . a b"))
	},
	"an exchange swaps a file and a directory": func(c *fidelityTrial) {
		c.lend("one", "file")
		c.lend("two/inner", "inner")
		file, dir := c.stat(c.in("one")).Ino, c.stat(c.in("two")).Ino
		c.must(player.Rename(unix.RENAME_EXCHANGE)(c.in("one"), c.in("two")))
		c.equal("inodes", []uint64{c.stat(c.in("two")).Ino, c.stat(c.in("one")).Ino}, []uint64{file, dir})
		c.both("cat two one/inner", "fileinner")
	},
	"the owner's git index is valid": func(c *fidelityTrial) {
		harness.NeedPrograms(c.T, "git")
		// Git distrusts the entry of a file that is no older than the index.
		c.owner(`git init -q --template=; mkdir dir; seq 30 | split -l 1 - dir/; ln -s dir link; ln dir/aa twin
			touch -h -d yesterday dir/* link; git add .; git commit -qm first`)
		c.agrees()
		index := c.stat(c.at(".git/index"))
		c.becomes("files that git would read again", func() any { return c.task("git diff-files --name-only") }, "")
		c.equal("status", c.task("git status --porcelain"), "")
		c.sync()
		c.equal("the index's ctime", c.stat(c.at(".git/index")).Ctim, index.Ctim)
	},
	"the task's git index stays valid": func(c *fidelityTrial) {
		harness.NeedPrograms(c.T, "git")
		c.task("git init -q --template=; seq 10 | split -l 1; touch -d yesterday x*; git add .")
		c.sync()
		c.lend("later", "a change that comes after all acknowledgements")
		c.equal("files that git would read again", c.task("git diff-files --name-only"), "")
	},
}
