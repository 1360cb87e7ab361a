//go:build linux

package mount

import (
	"fmt"
	"os"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

var fidelityModes = fidelityCases{
	"only the caller's umask counts": func(c *fidelityTrial) {
		for umask, want := range map[string]string{"000": "777 666 666", "002": "775 664 664", "077": "700 600 600"} {
			c.task(fmt.Sprintf("umask %[1]s; mkdir %[1]s; touch %[1]s/file; mkfifo %[1]s/pipe", umask))
			c.both(fmt.Sprintf("echo $(stat -c %%a %[1]s %[1]s/*)", umask), want)
		}
	},
	"a file created without write permission takes writes": func(c *fidelityTrial) {
		for _, mode := range []os.FileMode{0o444, 0o200, 0} {
			file, err := os.OpenFile(c.in("object"), os.O_CREATE|os.O_EXCL|os.O_RDWR, mode)
			c.must(err)
			c.write(file, "content, cut")
			c.must(file.Truncate(7))
			c.must(file.Sync())
			c.must(file.Close())
			c.both("stat -c '%s %a' object", fmt.Sprintf("7 %o", mode))
			c.must(os.Remove(c.in("object")))
		}
	},
	"git records the executable bit": func(c *fidelityTrial) {
		harness.NeedPrograms(c.T, "git")
		c.task(`git init -q --template=; printf '#!/bin/sh\necho works' > script; touch data; chmod +x script; git add .`)
		c.both(`git config core.fileMode; git ls-files --format='%(objectmode) %(path)'; ./script`, "true\n100644 data\n100755 script\nworks")
	},
	"the owner's chmod decides what runs": func(c *fidelityTrial) {
		c.lend("script", "#!/bin/sh\necho works")
		run := func() any { return c.task("./script 2>/dev/null || echo refused") }
		c.equal("at first", run(), "refused")
		c.must(os.Chmod(c.at("script"), 0o755))
		c.becomes("after chmod", run, "works")
	},
	"files belong to the mount's user": func(c *fidelityTrial) {
		harness.NeedRoot(c.T)
		c.owner("touch lent; chown 4001:4002 lent")
		c.soon(harness.Exists(c.in("lent")))
		c.equal("owners", c.task("touch made; stat -c %u:%g . lent made"), "0:0\n0:0\n0:0")
		c.task("echo text > lent")
		c.sync()
		c.equal("the owner at the source", c.owner("stat -c %u:%g lent"), "4001:4002")
	},
	"owners stay in the mount": func(c *fidelityTrial) {
		harness.NeedRoot(c.T)
		c.lend("lent", "text")
		c.task("mkdir dir; ln -s lent link; chown 4001:4002 lent dir; chown -h 4003 link; chgrp 4004 dir")
		c.sync()
		c.lend("lent", "edited")
		c.equal("in the mount", c.task("stat -c %u:%g lent dir link"), "4001:4002\n4001:4004\n4003:0")
		c.equal("at the source", c.owner("stat -c %u:%g lent dir link"), "0:0\n0:0\n0:0")
	},
	"set-id bits stay in the mount": func(c *fidelityTrial) {
		file, err := os.OpenFile(c.in("born"), os.O_CREATE|os.O_WRONLY, 0o700|os.ModeSetuid)
		c.must(err)
		c.must(file.Close())
		c.task("touch file; mkdir dir; chmod 6755 file; chmod 2755 dir; mkdir dir/heir")
		c.sync()
		c.owner("touch file dir")
		c.lend("later", "a change that comes after the owner's touch")
		const modes = "echo $(stat -c %a born file dir dir/heir)"
		c.equal("in the mount", c.task(modes), "4700 6755 2755 2755")
		c.equal("at the source", c.owner(modes), "700 755 755 755")
		c.task("chmod -R a-s .")
	},
	"chown clears set-id bits": func(c *fidelityTrial) {
		harness.NeedRoot(c.T)
		c.task("touch file; chmod 6755 file; chown 4001 file")
		c.both("stat -c %a file", "755")
	},
	"a set-gid directory passes on its group": func(c *fidelityTrial) {
		harness.NeedRoot(c.T)
		c.equal("group", c.task("mkdir dir; chgrp 4002 dir; chmod g+s dir; touch dir/file; stat -c %g dir/file; chmod g-s dir"), "4002")
	},
	"the sticky bit reaches the source": func(c *fidelityTrial) {
		c.task("mkdir dir; chmod 1777 dir")
		c.both("stat -c %a dir", "1777")
	},
}
