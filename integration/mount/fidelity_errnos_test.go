//go:build linux

package mount

import (
	"math"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

const fidelityErrnoTree = "mkdir -p tree/full/inner tree/empty; cd tree; echo text > file; ln -s loop loop; ln -s absent dangling"

var fidelityErrnos = fidelityCases{
	"in the task's tree": func(c *fidelityTrial) {
		c.task(fidelityErrnoTree)
		c.checkErrnos(c.in("tree"))
	},
	"in the owner's tree": func(c *fidelityTrial) {
		c.owner(strings.ReplaceAll(fidelityErrnoTree, "tree", "staged") + "; mv ../staged ../tree")
		c.checkErrnos(c.at("tree")) // the expectations are a disk's
		c.soon(harness.Exists(c.in("tree")))
		c.checkErrnos(c.in("tree"))
	},
	"across the mount's edge": func(c *fidelityTrial) {
		c.put("file", "")
		c.gives("rename", unix.Rename(c.in("file"), c.at("moved")), syscall.EXDEV)
		c.gives("link", unix.Link(c.in("file"), c.at("linked")), syscall.EXDEV)
	},
	"a size that the source cannot hold": func(c *fidelityTrial) {
		c.lend("file", "text")
		harness.Put(c.T, c.at("twin"), "text")
		// Which sizes are too large depends on the source's filesystem.
		c.equal("truncate", unix.Truncate(c.in("file"), math.MaxInt64), unix.Truncate(c.at("twin"), math.MaxInt64))
		c.task("truncate -s 4 file")
		c.owner("truncate -s 4 twin")
	},
}

func (c *fidelityTrial) checkErrnos(root string) {
	at := func(name string) string { return root + "/" + name }
	open := func(name string, flags int) error { return fidelityOpenAndClose(at(name), flags) }
	rename := func(from, to string, flags uint) error {
		return unix.Renameat2(unix.AT_FDCWD, at(from), unix.AT_FDCWD, at(to), flags)
	}
	long := strings.Repeat("n", 256)
	_, readlinkErr := unix.Readlink(at("file"), make([]byte, 10))
	for want, calls := range map[syscall.Errno]map[string]error{
		syscall.ENOTEMPTY: {
			"rmdir of a full directory":    unix.Rmdir(at("full")),
			"rename onto a full directory": rename("empty", "full", 0),
			"rename onto its parent":       rename("full/inner", "full", 0),
		},
		syscall.EEXIST: {
			"mkdir on a directory":          unix.Mkdir(at("empty"), 0o755),
			"mkdir on a dangling link":      unix.Mkdir(at("dangling"), 0o755),
			"exclusive create on a file":    open("file", os.O_CREATE|os.O_EXCL),
			"exclusive create on a symlink": open("dangling", os.O_CREATE|os.O_EXCL),
			"symlink on a file":             unix.Symlink("x", at("file")),
			"link on a directory":           unix.Link(at("file"), at("empty")),
			"mkfifo on a file":              unix.Mkfifo(at("file"), 0o644),
		},
		syscall.ENOENT: {
			"open of nothing":              open("absent", os.O_RDONLY),
			"open of a dangling link":      open("dangling", os.O_RDONLY),
			"create under nothing":         open("absent/file", os.O_CREATE),
			"unlink of nothing":            unix.Unlink(at("absent")),
			"rmdir of nothing":             unix.Rmdir(at("absent")),
			"rename of nothing":            rename("absent", "file", 0),
			"exchange with nothing":        rename("file", "absent", unix.RENAME_EXCHANGE),
			"symlink with an empty target": unix.Symlink("", at("new")),
		},
		syscall.ENOTDIR: {
			"a file as a parent":              open("file/x", os.O_RDONLY),
			"opendir of a file":               open("file", unix.O_DIRECTORY),
			"rmdir of a file":                 unix.Rmdir(at("file")),
			"rename of a directory on a file": rename("empty", "file", 0),
		},
		syscall.EISDIR: {
			"writing a directory":             open("empty", os.O_WRONLY),
			"truncating a directory":          unix.Truncate(at("empty"), 0),
			"unlink of a directory":           unix.Unlink(at("empty")),
			"rename of a file on a directory": rename("file", "empty", 0),
		},
		syscall.ENAMETOOLONG: {
			"open of a long name":   open(long, os.O_RDONLY),
			"create of a long name": open(long, os.O_CREATE),
			"mkdir of a long name":  unix.Mkdir(at(long), 0o755),
			"link to a long name":   unix.Link(at("file"), at(long)),
			"rename to a long name": rename("file", long, 0),
			"a long link target":    unix.Symlink(strings.Repeat("t", 4096), at("new")),
		},
		syscall.ELOOP: {
			"open of a loop":       open("loop", os.O_RDONLY),
			"O_NOFOLLOW on a link": open("dangling", unix.O_NOFOLLOW),
		},
		syscall.EINVAL: {
			"rename into itself": rename("full", "full/inner/x", 0),
			"readlink of a file": readlinkErr,
			"a negative size":    unix.Truncate(at("file"), -1),
		},
		syscall.EPERM:  {"link of a directory": unix.Link(at("empty"), at("new"))},
		syscall.EACCES: {"running a plain file": unix.Access(at("file"), unix.X_OK)},
	} {
		for what, err := range calls {
			c.gives(what+" in "+root, err, want)
		}
	}
	c.equal("what is left", c.list(root), []string{"dangling", "empty", "file", "full", "loop"})
}
