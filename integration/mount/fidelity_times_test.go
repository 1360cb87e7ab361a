//go:build linux

package mount

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

var fidelityTimes = fidelityCases{
	"cp -a keeps times and modes": func(c *fidelityTrial) {
		original := c.TempDir()
		harness.Put(c.T, original+"/dir/file", fidelityText("copy", 400_000))
		c.task(`(cd ` + original + `/dir; chmod 750 .; chmod 604 file; ln -s file link; touch -h -d @1234567890.123456789 file link .)
			cp -a ` + original + `/dir .`)
		c.both("stat -c '%a %.9Y' dir dir/file dir/link", "750 1234567890.123456789\n604 1234567890.123456789\n777 1234567890.123456789")
	},
	"times far from now": func(c *fidelityTrial) {
		for _, when := range []string{"0.000000000", "-1000000.250000000", "2147483648.000000001", "8000000000.999999999"} {
			c.task("touch -d @" + when + " made")
			c.both("stat -c '%.9X %.9Y' made", when+" "+when)
			c.owner("touch -d @" + when + " lent")
			c.soon(harness.Exists(c.in("lent")))
			c.becomes("mtime", func() any { return c.stat(c.in("lent")).Mtim }, c.stat(c.at("lent")).Mtim)
		}
	},
	"one time is set without the other": func(c *fidelityTrial) {
		c.task("touch -d @1000 file; touch -a -d @2000 file")
		c.both("stat -c '%X %Y' file", "2000 1000")
		c.task("touch -m -d @3000 file")
		c.both("stat -c '%X %Y' file", "2000 3000")
	},
	"a symlink's time is its own": func(c *fidelityTrial) {
		c.task("touch -d @1000 file; ln -s file link; touch -h -d @2000 link")
		c.both("stat -c %Y file link", "1000\n2000")
	},
	"what was shown does not change on arrival": func(c *fidelityTrial) {
		c.task("mkdir dir; echo one > dir/file; echo two >> dir/file; ln -s file dir/link; truncate -s 9 dir/sized")
		const describe = "stat -c '%n %i %s %y %z' dir dir/*"
		shown := c.task(describe)
		c.sync()
		c.lend("later", "a change that comes after all acknowledgements")
		c.equal("attributes", c.task(describe), shown)
		c.equal("mtimes at the source", c.owner("stat -c %y dir/*"), c.task("stat -c %y dir/*"))
	},
	"each change moves the right times": func(c *fidelityTrial) {
		type moved struct{ Mtime, Ctime, ParentMtime bool }
		c.task("mkdir dir; echo text > dir/file")
		for script, want := range map[string]moved{
			"echo more >> dir/file":                         {true, true, false},
			"truncate -s +1 dir/file":                       {true, true, false},
			": > dir/file":                                  {true, true, false},
			"touch dir/file":                                {true, true, false},
			"chmod 600 dir/file":                            {false, true, false},
			"cat dir/file; ls dir":                          {false, false, false},
			"ln dir/file dir/twin; rm dir/twin":             {false, true, true},
			"mv dir/file dir/away; mv dir/away dir/file":    {false, true, true},
			"mkdir dir/inner; touch dir/new; rm -r dir/*n*": {false, false, true},
		} {
			const past = 1000
			c.task("touch -d @1000 dir dir/file")
			before := c.stat(c.in("dir/file"))
			c.task(script)
			after := c.stat(c.in("dir/file"))
			c.equal(script, moved{after.Mtim.Sec != past, after.Ctim != before.Ctim, c.stat(c.in("dir")).Mtim.Sec != past}, want)
			c.sync()
			c.equal(script+", at the source", moved{c.stat(c.at("dir/file")).Mtim.Sec != past, want.Ctime, c.stat(c.at("dir")).Mtim.Sec != past}, want)
		}
	},
	"a write is stamped with the present": func(c *fidelityTrial) {
		before := time.Now()
		c.put("file", "text")
		stamp := c.stat(c.in("file")).Mtim
		if when := time.Unix(stamp.Unix()); when.Before(before) || when.After(time.Now()) {
			c.Errorf("a write that began at %v is stamped %v", before, when)
		}
	},
	"a time set before the close stays": func(c *fidelityTrial) {
		file := c.open(c.in("file"), os.O_CREATE|os.O_WRONLY)
		c.write(file, fidelityText("data", 2<<20))
		c.must(unix.Futimes(int(file.Fd()), []unix.Timeval{{Sec: 1000}, {Sec: 1000}}))
		c.must(file.Close())
		c.both("stat -c %Y file", "1000")
	},
	"the owner's changes move a directory's mtime": func(c *fidelityTrial) {
		c.task("mkdir dir; touch -d @1000 dir")
		c.sync()
		c.lend("dir/file", "text")
		c.becomes("mtime", func() any { return c.stat(c.in("dir")).Mtim }, c.stat(c.at("dir")).Mtim)
	},
	"make sees every quick edit": func(c *fidelityTrial) {
		harness.NeedPrograms(c.T, "make")
		c.put("Makefile", "copy: original\n\t@cp original copy\n")
		c.equal("builds", c.task("for i in 1 2 3 4; do printf $i > original; make -s 2>&1; cat copy; make -q; done"), "1234")
	},
}
