//go:build linux

package mount

import (
	"fmt"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

func TestTools(t *testing.T) {
	m := newFidelityMount(t, "direct")
	m.runCases(t, fidelityCases{
		"npm install":             inSoak(toolsNPM),
		"go test":                 toolsGo,
		"make":                    toolsMake,
		"git clone":               toolsGitClone,
		"git gc":                  inSoak(toolsGitGC),
		"git rebase":              toolsGitRebase,
		"rsync":                   inSoak(toolsCopy("rsync", `rsync -aH "$from/" copy`)),
		"tar":                     toolsCopy("tar", `mkdir copy; tar -C "$from" --format=posix -c . | tar -C copy -xp`),
		"cp":                      inSoak(toolsCopy("cp", `cp -a "$from" copy`)),
		"rsync update":            toolsRsyncUpdate,
		"sqlite rollback journal": inSoak(toolsSQLite("delete")),
		"sqlite write-ahead log":  toolsSQLite("wal"),
	})
	m.Mount.Stop()
}

// inSoak is for a case whose tool, or whose kind of work, another case of the quick suite has too.
func inSoak(test func(*fidelityTrial)) func(*fidelityTrial) {
	return func(c *fidelityTrial) {
		testenv.Soak(c.T)
		test(c)
	}
}

func toolsNPM(c *fidelityTrial) {
	harness.NeedPrograms(c.T, "npm", "node", "tar")
	for _, name := range []string{"left", "right"} {
		dir := c.TempDir()
		harness.Put(c.T, dir+"/package/package.json", fmt.Sprintf(`{"name": %[1]q, "version": "1.0.0", "bin": {%[1]q: "cli.js"}}`, name))
		harness.Put(c.T, dir+"/package/cli.js", "#!/usr/bin/env node\nconsole.log(require('./lib/39'))")
		for i := range 40 {
			harness.Put(c.T, fmt.Sprintf("%s/package/lib/%d.js", dir, i), fmt.Sprintf("module.exports = '%s %d'", name, i))
		}
		c.task(fmt.Sprintf("tar -C %s -czf %s.tgz package", dir, name))
	}
	c.put("package.json", `{"name": "app", "version": "1.0.0"}`)
	npm := "npm --offline --no-audit --no-fund --no-update-notifier --cache " + c.TempDir()
	for _, command := range []string{"install ./left.tgz ./right.tgz", "ci"} {
		c.task(npm + " " + command)
		c.both("node_modules/.bin/left; node_modules/.bin/right; ls node_modules/*/lib/* | wc -l", "left 39\nright 39\n80")
	}
}

func toolsGo(c *fidelityTrial) {
	c.lend("go.mod", "module example.invalid/answer\n\ngo 1.21\n")
	c.lend("answer_test.go", `package answer
import "testing"
func TestAnswer(t *testing.T) { if Answer != 42 { t.Fatal("wrong answer") } }`)
	c.lend("answer.go", "package answer\nconst Answer = 41\n")
	// The compiler's and the linker's files go to the mount too.
	const test = `mkdir -p tmp; GOTMPDIR=$PWD/tmp GOFLAGS= GOPROXY=off CGO_ENABLED=0 go test -trimpath -vet=off -o answer.test . >&2`
	c.start(c.mnt, test).Fails("wrong answer")
	c.lend("answer.go", "package answer\nconst Answer = 42\n")
	c.task(test)
	c.both("./answer.test; ls tmp", "PASS")
}

func toolsMake(c *fidelityTrial) {
	harness.NeedPrograms(c.T, "make", "cc", "ar")
	c.put("Makefile", `parts := $(patsubst %.c,%.o,$(wildcard part*.c))
sum: main.o parts.a ; cc -o $@ $^
parts.a: $(parts) ; ar rcs $@ $^
%.o: %.c ; cc -c $<
`)
	var declarations, calls string
	for i := range 8 {
		c.put(fmt.Sprintf("part%d.c", i), fmt.Sprintf("int part%d(void) { return %d; }\n", i, i))
		declarations, calls = declarations+fmt.Sprintf("int part%d(void);\n", i), calls+fmt.Sprintf(" + part%d()", i)
	}
	c.put("main.c", declarations+"int main(void) { return 0"+calls+"; }\n")
	c.equal("warnings", c.task("make -s -j8 2>&1"), "")
	c.both("make -q; ./sum || echo $?", "28")
	c.lend("part0.c", "int part0(void) { return 100; }\n")
	c.equal("what is compiled again", c.task("make -j8 | grep -e ' -c '"), "cc -c part0.c")
	c.both("make -q; ./sum || echo $?", "128")
}

// toolsHistory makes a repository in the working directory.
const toolsHistory = `git init -q -b main
for i in 1 2 3 4 5 6; do mkdir dir$i; seq ${i}00 | split -l 50 - dir$i/; echo $i >> log; git add .; git commit -qm "commit $i"; done
`

// toolsRepositoryIsSound prints nothing but the number of commits.
const toolsRepositoryIsSound = "git fsck --strict --no-dangling 2>&1; git --no-optional-locks status --porcelain; git rev-list --count HEAD"

func toolsGitClone(c *fidelityTrial) {
	harness.NeedPrograms(c.T, "git")
	origin := c.TempDir()
	c.start(origin, toolsHistory).Succeeds()
	// The first takes a pack, and the second hard-links it.
	c.task("git clone -q file://" + origin + " first; git clone -q first second")
	for _, clone := range []string{"first", "second"} {
		c.both("cd "+clone+"; diff -r -x .git . "+origin+"; "+toolsRepositoryIsSound, "6")
	}
}

func toolsGitGC(c *fidelityTrial) {
	harness.NeedPrograms(c.T, "git")
	c.owner(toolsHistory)
	c.agrees()
	c.task("git gc -q; echo 7 >> log; git commit -qam 'commit 7'; git gc -q --aggressive --prune=now")
	c.both("git count-objects -v | grep -E '^(count|packs|garbage):'; "+toolsRepositoryIsSound, "count: 0\npacks: 1\ngarbage: 0\n7")
}

func toolsGitRebase(c *fidelityTrial) {
	harness.NeedPrograms(c.T, "git")
	c.owner(toolsHistory)
	c.agrees()
	c.task(`git switch -qc topic main~3
		git mv dir1 moved; git commit -qm move
		echo topic >> log; git commit -qam clash
		if git rebase -q main; then echo "no conflict" >&2; exit 1; fi
		echo settled > log; git add log; GIT_EDITOR=true git rebase --continue`)
	c.both("echo *; cat log; "+toolsRepositoryIsSound, "dir2 dir3 dir4 dir5 dir6 log moved\nsettled\n8")
}

// toolsTree makes a tree with all that an archiver has to keep.
func toolsTree(c *fidelityTrial) string {
	dir := c.TempDir()
	c.start(dir, `mkdir -p a/b/c empty; seq 2000 | split -l 20 - a/b/; seq 300000 > large; : > a/nothing; mkfifo pipe
		ln large a/twin; ln -s ../large a/link; ln -s /absent dangling; echo odd > "$(printf 'odd \377')"
		chmod 444 a/b/aa; chmod 700 a/b/ab a/b/c; chmod 555 empty
		find . -exec touch -h -d @1400000000.5 {} +`).Succeeds()
	return dir
}

const toolsListTimes = `find . -printf '%p %T@\n' | sort`

func toolsCopy(program, script string) func(*fidelityTrial) {
	return func(c *fidelityTrial) {
		harness.NeedPrograms(c.T, program)
		from := toolsTree(c)
		c.equal("warnings", c.task("exec 2>&1; from="+from+"; "+script), "")
		c.both("cd copy; "+toolsListTimes, strings.TrimSuffix(c.start(from, toolsListTimes).Succeeds(), "\n"))
		c.must(harness.SameTrees(from, c.at("copy")))
	}
}

func toolsRsyncUpdate(c *fidelityTrial) {
	harness.NeedPrograms(c.T, "rsync")
	from := toolsTree(c)
	rsync := "rsync -aH --no-whole-file --delete --itemize-changes " + from + "/ copy"
	c.task(rsync)
	c.start(from, "echo more >> large; rm -r a/b; echo now a file > a/b; ln -sfn elsewhere dangling").Succeeds()
	c.task(rsync)
	c.both(rsync, "")
	c.must(harness.SameTrees(from, c.at("copy")))
}

// patientSQLite waits for a lock as long as a test waits for anything. SQLite
// keeps no queue, so one writer may have to sit out all the work of the others.
var patientSQLite = fmt.Sprintf("sqlite3 -bail -cmd '.timeout %d'", harness.Patience.Milliseconds())

func toolsSQLite(journal string) func(*fidelityTrial) {
	return func(c *fidelityTrial) {
		harness.NeedPrograms(c.T, "sqlite3")
		sqlite := patientSQLite + " data.db "
		c.equal("journal mode", c.task(sqlite+"'pragma journal_mode="+journal+"; create table items(writer, body); create index bodies on items(body)'"), journal)
		var writers []*harness.Process
		for writer := range 3 {
			insert := fmt.Sprintf("insert into items select %d, randomblob(900) from generate_series(1, 50);", writer)
			writers = append(writers, c.start(c.mnt, sqlite+"'"+strings.Repeat(insert, 8)+"'"))
		}
		for _, writer := range writers {
			writer.Succeeds()
		}
		// A crash in a transaction too large for the cache leaves a journal to recover from.
		c.start(c.mnt, sqlite+`'pragma cache_size=5; begin; update items set writer = 9, body = randomblob(900)' '.shell kill -9 $PPID'`).Wait()
		c.equal("files after the crash", len(c.list(c.mnt)) > 1, true)
		c.task(sqlite + "'delete from items where writer = 0; vacuum'")
		c.both(sqlite+"'pragma integrity_check; select count(*), sum(writer) from items'", "ok\n800|1200")
	}
}
