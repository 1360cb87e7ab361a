//go:build linux

package mount

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

var fidelityOddNames = []string{
	"\xff\xfe", "na\xefve", "na\u00efve", "nai\u0308ve", "Makefile", "makefile", "\U0001f600", "\x01\x1b[0m\x7f",
	"line\nbreak", "return\r", "tab\t", `a\b`, " ", "dot.", "...", "..x", "--help", `<>:"|?*`, "%2F", "~", "NUL",
	".fuse_hidden0001", "._fork", strings.Repeat("x", 255), strings.Repeat("\u20ac", 85),
}

var fidelityNames = fidelityCases{
	"odd names made by the task":  func(c *fidelityTrial) { c.passOddNames(c.mnt, c.src) },
	"odd names made by the owner": func(c *fidelityTrial) { c.passOddNames(c.src, c.mnt) },
	"odd directories are followed": func(c *fidelityTrial) {
		for _, content := range []string{"one", "two"} {
			for _, name := range fidelityOddNames {
				harness.Put(c.T, c.at(name+"/"+name), content)
			}
			c.agrees()
		}
	},
	"a rename that changes only the case": func(c *fidelityTrial) {
		c.lend("notes", "text")
		c.must(os.Rename(c.in("notes"), c.in("NOTES")))
		c.must(harness.Absent(c.in("notes"))())
		c.both("ls", "NOTES")
	},
	"link targets are verbatim": func(c *fidelityTrial) {
		targets := []string{"/absent/absolute", "dangling", "../../..", ".//x/./y//", "\xff\n ", c.src, strings.Repeat("t", 1024), strings.Repeat("t", 4095)}
		for i, target := range targets {
			c.must(os.Symlink(target, c.in(fmt.Sprint("made", i))))
			c.must(os.Symlink(target, c.at(fmt.Sprint("lent", i))))
		}
		c.sync()
		c.agrees()
		for i, target := range targets {
			for _, path := range []string{c.at(fmt.Sprint("made", i)), c.in(fmt.Sprint("lent", i))} {
				got, err := os.Readlink(path)
				c.must(err)
				c.equal(path, got, target)
			}
		}
	},
	"links are followed in the mount": func(c *fidelityTrial) {
		c.task("mkdir dir; ln -s dir alias; ln -s alias/absent dangling; printf through > dangling")
		c.both("cat dir/absent", "through")
	},
	"paths longer than PATH_MAX": func(c *fidelityTrial) {
		deep := strings.Repeat(strings.Repeat("d", 200)+"/", 25)
		var roots []*os.Root
		for _, path := range c.sides("") {
			root, err := os.OpenRoot(path)
			c.must(err)
			defer root.Close()
			roots = append(roots, root)
		}
		task, owner := roots[0], roots[1]
		read := func(root *os.Root, name string) func() any {
			return func() any {
				content, err := root.ReadFile(deep + name)
				return fmt.Sprintf("%s %v", content, err)
			}
		}
		c.must(task.MkdirAll(deep, 0o755))
		c.must(task.WriteFile(deep+"draft", []byte("made"), 0o644))
		c.must(task.Rename(deep+"draft", deep+"file"))
		c.sync()
		c.equal("at the source", read(owner, "file")(), "made <nil>")
		c.must(owner.WriteFile(deep+"file", []byte("edited"), 0o644))
		c.must(owner.WriteFile(deep+"added", []byte("added"), 0o644))
		c.becomes("an edited file", read(task, "file"), "edited <nil>")
		c.becomes("an added file", read(task, "added"), "added <nil>")
		c.task("rm -r d*")
		c.both("ls", "")
	},
}

func (c *fidelityTrial) passOddNames(from, to string) {
	for _, name := range fidelityOddNames {
		harness.Put(c.T, from+"/"+name, name)
	}
	c.becomes("listing", func() any { return c.list(to) }, slices.Sorted(slices.Values(fidelityOddNames)))
	for _, name := range fidelityOddNames {
		c.soon(harness.Holds(to+"/"+name, name))
	}
	for _, name := range fidelityOddNames {
		c.must(os.Rename(from+"/"+name, from+"/plain"))
	}
	c.becomes("listing after renames", func() any { return c.list(to) }, []string{"plain"})
}
