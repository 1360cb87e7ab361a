//go:build linux

package mount

import (
	"os"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

var fidelityMappings = fidelityCases{
	"stores arrive after munmap alone": func(c *fidelityTrial) {
		text := fidelityText("linked", 333_333)
		c.task("truncate -s 333333 output")
		mapping := c.mapShared(c.in("output"))
		mapping.store(0, text)
		mapping.unmap()
		c.equal("a second mapping", c.mapPrivate(c.in("output")).load(0, len(text)), text)
		c.soon(harness.Holds(c.at("output"), text))
	},
	"stores arrive when the process is killed": func(c *fidelityTrial) {
		c.lend("file", "before")
		mapping := c.mapShared(c.in("file"))
		mapping.store(0, "stored")
		mapping.process.Kill()
		c.soon(harness.Holds(c.at("file"), "stored"))
	},
	"msync waits for the source": func(c *fidelityTrial) {
		text := fidelityText("data", 1<<20)
		c.lendUnread("file", text)
		mapping := c.mapShared(c.in("file"))
		for _, patch := range []string{"first", "again"} {
			mapping.store(700_000, patch)
			mapping.sync()
			c.must(harness.Holds(c.at("file"), text[:700_000]+patch+text[700_005:])())
		}
	},
	"mappings and descriptors see each other": func(c *fidelityTrial) {
		c.put("file", "........")
		first, second := c.mapShared(c.in("file")), c.mapShared(c.in("file"))
		first.store(4, "MM")
		c.must(harness.Holds(c.in("file"), "....MM..")())
		c.write(c.open(c.in("file"), os.O_WRONLY), "WW")
		c.equal("the other mapping", second.load(1, 7), "W..MM..")
		first.unmap()
		second.unmap()
		c.both("cat file", "WW..MM..")
	},
	"private stores stay private": func(c *fidelityTrial) {
		c.lend("file", "before")
		mapping := c.mapPrivate(c.in("file"))
		mapping.store(0, "secret")
		mapping.sync()
		c.both("cat file", "before")
		c.equal("the mapping", mapping.load(0, 6), "secret")
	},
	"a mapping shows the owner's edit": func(c *fidelityTrial) {
		c.lend("file", "before")
		mapping := c.mapShared(c.in("file"))
		c.equal("at first", mapping.load(0, 6), "before")
		c.write(c.open(c.at("file"), os.O_WRONLY), "edited")
		if c.on.likeMacOS {
			// A kernel that takes no notifications drops pages only when the file is used again.
			c.soon(harness.Holds(c.in("file"), "edited"))
		}
		c.becomes("the mapping", func() any { return mapping.load(0, 6) }, "edited")
	},
	"a dirty page survives the owner's edit of another": func(c *fidelityTrial) {
		text := fidelityText("data", 200_000)
		c.lend("file", text)
		mapping := c.mapShared(c.in("file"))
		mapping.store(0, "task")
		_, err := c.open(c.at("file"), os.O_WRONLY).WriteAt([]byte("owner"), 100_000)
		c.must(err)
		want := "task" + text[4:100_000] + "owner" + text[100_005:]
		c.soon(harness.Holds(c.in("file"), want))
		mapping.sync()
		c.must(harness.Holds(c.at("file"), want)())
	},
	"a mapping outlives the file's name": func(c *fidelityTrial) {
		text := fidelityText("data", 1<<20)
		c.lendUnread("file", text)
		mapping := c.mapShared(c.in("file"))
		c.task("rm file; printf successor > file")
		mapping.store(0, "stored")
		mapping.sync()
		c.equal("the mapping", mapping.load(0, len(text)), "stored"+text[6:])
		c.both("cat file", "successor")
	},
	"stores to a file opened for appending stay in place": func(c *fidelityTrial) {
		c.lend("file", "before")
		log := c.open(c.in("file"), os.O_WRONLY|os.O_APPEND)
		mapping := c.mapShared(c.in("file"))
		mapping.store(0, "stored")
		c.write(log, " appended")
		mapping.unmap()
		c.both("cat file", "stored appended")
	},
}

func TestFidelityDirtyPagesArriveOnUnmount(t *testing.T) {
	fidelityInSetups(t, func(t *testing.T, m fidelityMount) {
		c := m.trial(t)
		text := fidelityText("dirty", 3<<20)
		c.task("truncate -s 3M file")
		c.mapShared(c.in("file")).store(0, text)
		m.Mount.Stop()
		c.must(harness.Holds(c.at("file"), text)())
	})
}
