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
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

var fidelityStaleness = fidelityCases{
	"a file rewritten in place is read whole": func(c *fidelityTrial) {
		c.lend("file", "first")
		for i, size := range []int{7000, 60, 60, 1 << 20, 1 << 20, 4096, 0, 300_000} {
			text := fidelityText(fmt.Sprint(i), size)
			c.lend("file", text)
			c.equal("size", c.stat(c.in("file")).Size, int64(size))
		}
	},
	"the first read of a saved file is right": func(c *fidelityTrial) {
		c.lend("file", "first")
		for i, size := range []int{7000, 60, 60, 1 << 20} {
			text := fidelityText(fmt.Sprint(i), size)
			c.replace("file", text)
			c.becomes("inode", func() any { return c.stat(c.in("file")).Ino }, c.stat(c.at("file")).Ino)
			c.must(harness.Holds(c.in("file"), text)())
		}
	},
	"a burst of edits ends on the last": func(c *fidelityTrial) {
		c.lend("file", "000")
		file := c.open(c.at("file"), os.O_WRONLY)
		stop := c.meanwhile(func(int) error {
			_, err := os.ReadFile(c.in("file"))
			return err
		})
		for i := range 1000 {
			_, err := file.WriteAt(fmt.Appendf(nil, "%03d", i), 0)
			c.must(err)
		}
		c.soon(harness.Holds(c.in("file"), "999"))
		stop()
	},
	"a reader at the end sees the file grow": func(c *fidelityTrial) {
		c.lend("log", "")
		reader, writer := c.open(c.in("log"), os.O_RDONLY), c.open(c.at("log"), os.O_WRONLY|os.O_APPEND)
		for _, line := range []string{"one\n", fidelityText("two", 5000), "three\n"} {
			c.write(writer, line)
			var got strings.Builder
			c.becomes("what was added", func() any {
				_, err := io.Copy(&got, reader)
				c.must(err)
				return got.String()
			}, line)
		}
	},
	"an open file shows an edit of the same size": func(c *fidelityTrial) {
		c.lend("file", "before")
		file := c.open(c.in("file"), os.O_RDONLY)
		c.must(c.reads(file, "before")())
		c.write(c.open(c.at("file"), os.O_WRONLY), "BEFORE")
		c.soon(c.reads(file, "BEFORE"))
	},
	"names come and go in a listed directory": func(c *fidelityTrial) {
		c.lend("old", "moved")
		c.equal("listing", c.list(c.mnt), []string{"old"})
		c.must(harness.Absent(c.in("fresh"))())
		c.owner("printf fresh > fresh; mv old renamed")
		c.becomes("listing", func() any { return c.list(c.mnt) }, []string{"fresh", "renamed"})
		c.soon(harness.Holds(c.in("fresh"), "fresh"))
		c.soon(harness.Absent(c.in("old")))
	},
	"the owner edits what the task has just written": func(c *fidelityTrial) {
		for i := range 3 {
			c.put("made/file", fmt.Sprint("task ", i))
			c.sync()
			c.lend("made/file", fmt.Sprint("ownr ", i))
		}
	},
	"a directory made again under its name is followed": func(c *fidelityTrial) {
		for i := range 3 {
			c.must(os.RemoveAll(c.at("build")))
			c.lend("build/deep/out", fmt.Sprint("made ", i))
			c.lend("build/deep/out", fmt.Sprint("edit ", i))
		}
	},
	"a directory that the task renamed is followed": func(c *fidelityTrial) {
		c.lend("old/deep/file", "one")
		c.must(os.Rename(c.in("old"), c.in("new")))
		c.sync()
		c.lend("new/deep/file", "two")
	},
	"a tree moved in from outside is followed": func(c *fidelityTrial) {
		outside := c.on.Path("outside")
		harness.Put(c.T, outside+"/deep/file", "one")
		c.must(os.Rename(outside, c.at("tree")))
		c.agrees()
		c.lend("tree/deep/file", "two")
	},
	"appends from both sides all survive": func(c *fidelityTrial) {
		want := "opening\n"
		c.lend("log", want)
		var logs []*os.File
		for _, path := range c.sides("log") {
			logs = append(logs, c.open(path, os.O_WRONLY|os.O_APPEND))
		}
		for i := range 16 {
			line := fmt.Sprintf("entry %d\n", i)
			c.write(logs[i%2], line)
			c.must(logs[i%2].Sync())
			want += line
		}
		c.must(harness.Holds(c.at("log"), want)())
	},
	"racing appends lose no line": func(c *fidelityTrial) {
		c.lend("log", "")
		owner := c.start(c.src, `for i in $(seq 300); do echo owner $i >> log; done`)
		c.task(`for i in $(seq 300); do echo task $i >> log; done`)
		owner.Succeeds()
		c.sync()
		for _, side := range []string{"owner", "task"} {
			c.equal(side+"'s lines", c.owner("sed -n 's/^"+side+" //p' log"), c.owner("seq 300"))
		}
	},
	"writes from both sides to parts of one file": func(c *fidelityTrial) {
		c.lend("file", "....")
		task, owner := c.open(c.in("file"), os.O_WRONLY), c.open(c.at("file"), os.O_WRONLY)
		_, err := owner.WriteAt([]byte("O"), 3)
		c.must(err)
		c.write(task, "T")
		c.soon(harness.Holds(c.in("file"), "T..O"))
	},
	"no read mixes versions of a small file": func(c *fidelityTrial) { c.readWhileReplaced(20_000) },
	"no read mixes versions of a large file": func(c *fidelityTrial) { c.readWhileReplaced(1 << 20) },
	"a working directory that the owner renames": func(c *fidelityTrial) {
		c.lend("old/here/file", "content")
		// It never names the new path, which would mend the kernel's idea of it.
		p := c.start(c.in("old/here"), `echo inside
			until env pwd -P 2>/dev/null | grep -q /new/here; do sleep 0.01; done
			cat file ../here/file; printf made > made`)
		p.Says("inside")
		c.must(os.Rename(c.at("old"), c.at("new")))
		if c.on.likeMacOS {
			// A kernel that takes no notifications learns of the move only from a lookup.
			c.soon(harness.Exists(c.in("new")))
		}
		c.equal("exit status", p.WaitFor(harness.Promptly), 0)
		c.equal("output", p.Stdout.String(), "inside\ncontentcontent")
		c.soon(harness.Holds(c.at("new/here/made"), "made"))
	},
	"a directory held while the owner moves it": func(c *fidelityTrial) {
		c.lend("old/file", "content")
		dir, err := os.OpenRoot(c.in("old"))
		c.must(err)
		defer dir.Close()
		c.owner("mkdir above; mv old above/new; mkdir old")
		c.must(dir.WriteFile("made", []byte("made"), 0o644))
		c.sync()
		c.must(harness.Holds(c.at("above/new/made"), "made")())
		c.must(harness.Absent(c.at("old/made"))())
	},
}

// readWhileReplaced reads a file while the owner keeps saving it. A read may fail
// with ESTALE, but one that succeeds is of one version.
func (c *fidelityTrial) readWhileReplaced(size int) {
	version := func(letter byte) string { return strings.Repeat(string(letter), size+1000*int(letter-'a')) }
	c.lend("file", version('a'))
	stop := c.meanwhile(func(round int) error {
		time.Sleep(time.Duration(round%8*round) * time.Millisecond) // some versions last ever longer, until they can be read
		return c.tryReplace("file", version('a'+byte(round%26)))
	})
	defer stop()
	seen := map[byte]bool{}
	harness.Eventually(c.T, func() error {
		for range 20 {
			got, err := os.ReadFile(c.in("file"))
			if errors.Is(err, syscall.ESTALE) {
				continue
			}
			c.must(err)
			if len(got) == 0 || got[0] < 'a' || string(got) != version(got[0]) {
				c.Fatalf("read %d bytes that are no version: %.20q to %q", len(got), got, got[max(0, len(got)-20):])
			}
			if seen[got[0]] = true; len(seen) >= 5 {
				return nil
			}
		}
		return fmt.Errorf("only %d versions could be read", len(seen))
	})
}

// These share one wait for the sweep, and a mount that nothing else makes look again.
func TestFidelityUnreportedWritesShow(t *testing.T) {
	for _, setup := range []string{"direct", "likemacos"} {
		t.Run(setup, func(t *testing.T) {
			testenv.SoakUnless(t, setup == "direct")
			c := newFidelityMount(t, setup).trial(t)
			c.lend("mapped", "before")
			harness.Put(t, c.on.Path("elsewhere"), "before")
			c.must(os.Link(c.on.Path("elsewhere"), c.at("linked")))
			mapping := c.mapShared(c.at("mapped"))
			c.agrees()

			mapping.store(0, "mapped")
			harness.Put(t, c.on.Path("elsewhere"), "linked")
			harness.Eventually(t, harness.Holds(c.in("mapped"), "mapped"))
			harness.Eventually(t, harness.Holds(c.in("linked"), "linked"))
		})
	}
}
