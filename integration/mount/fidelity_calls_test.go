//go:build linux

package mount

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// openUnnamed returns a file from O_TMPFILE that holds "text".
func openUnnamed(t *testing.T, dir string) *os.File {
	t.Helper()
	file, err := os.OpenFile(dir, unix.O_TMPFILE|os.O_RDWR, 0o640)
	harness.Must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	_, err = file.WriteString("text")
	harness.Must(t, err)
	return file
}

func linkOpen(file *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", file.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

// dataIn returns where each run of data starts and ends.
func dataIn(t *testing.T, path string) (bounds []int64) {
	t.Helper()
	file, err := os.Open(path)
	harness.Must(t, err)
	defer file.Close()
	for end := int64(0); ; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, syscall.ENXIO) {
			return bounds
		}
		harness.Must(t, err)
		end, err = file.Seek(start, unix.SEEK_HOLE)
		harness.Must(t, err)
		bounds = append(bounds, start, end)
	}
}

const makeSparse = `truncate -s 3M sparse; for at in 1 4; do head -c 64K /dev/urandom | dd of=sparse bs=64K seek=$at conv=notrunc status=none; done`

var sparseData = []int64{1 << 16, 2 << 16, 4 << 16, 5 << 16}

var fidelityCalls = fidelityCases{
	"an unnamed file leaves nothing": func(c *fidelityTrial) {
		file := openUnnamed(c.T, c.mnt)
		c.both("ls -A", "")
		c.evict(file)
		c.must(c.reads(file, "text")())
	},
	"an unnamed file is linked with all that it has": func(c *fidelityTrial) {
		c.task("mkdir dir; touch taken")
		file := openUnnamed(c.T, c.mnt)
		c.must(errors.Join(file.Chmod(0o440), unix.Futimes(int(file.Fd()), []unix.Timeval{{Sec: 5}, {Sec: 7}})))
		before := c.fstat(file)
		c.gives("a name that is taken", linkOpen(file, c.in("taken")), syscall.EEXIST)
		c.must(linkOpen(file, c.in("dir/named")))
		c.both("ls -A dir; stat -c '%a %Y %h' dir/named; cat dir/named", "named\n440 7 1\ntext")
		c.equal("inode numbers", []uint64{c.fstat(file).Ino, c.stat(c.in("dir/named")).Ino}, []uint64{before.Ino, before.Ino})
		c.write(file, " more")
		c.must(linkOpen(file, c.in("second")))
		c.both("stat -c %h second; cat dir/named", "2\ntext more")
	},
	"an unnamed file keeps its attributes, its holes and its lock": func(c *fidelityTrial) {
		file := openUnnamed(c.T, c.mnt)
		c.must(errors.Join(file.Truncate(70<<20), unix.Fsetxattr(int(file.Fd()), "user.a", []byte("1"), 0), unix.Flock(int(file.Fd()), unix.LOCK_EX)))
		c.must(linkOpen(file, c.in("named")))
		c.write(file, " more")
		c.bothHaveXattrs("named a=1")
		c.both("head -c 9 named; stat -c ' %s' named", "text more 73400320")
		c.equal("it is sparse", c.stat(c.at("named")).Blocks*512 < 4<<20, true)
		for _, path := range c.sides("named") {
			c.gives("a second lock on "+path, unix.Flock(int(c.open(path, os.O_RDONLY).Fd()), unix.LOCK_EX|unix.LOCK_NB), syscall.EAGAIN)
		}
		c.must(os.Remove(c.in("named")))
	},
	"holes are found": func(c *fidelityTrial) {
		c.owner(makeSparse + "; mv sparse owners")
		c.agrees() // or the task could open the owner's file by its old name
		c.task(makeSparse)
		c.agrees()
		c.equal("the owner's file", dataIn(c.T, c.in("owners")), sparseData)
		c.equal("the task's", dataIn(c.T, c.in("sparse")), sparseData)
		c.task("echo >> sparse")
		c.equal("after an append", dataIn(c.T, c.in("sparse")), append(slices.Clone(sparseData), 3<<20, 3<<20+1))
		c.task("head -c 192K /dev/urandom > punched; fallocate -p -o 64K -l 64K punched")
		c.equal("a punched one", dataIn(c.T, c.in("punched")), []int64{0, 1 << 16, 2 << 16, 3 << 16})
	},
	"a copy lands where it is asked to": func(c *fidelityTrial) {
		text, old := fidelityText("data", 7<<20), fidelityText("old", 3<<20)
		c.lendUnread("from", text)
		for _, size := range []int{100, 2 << 20, 6 << 20} {
			c.put("to", old)
			from, to := int64(11), int64(1001)
			n, err := unix.CopyFileRange(int(c.open(c.in("from"), os.O_RDONLY).Fd()), &from, int(c.open(c.in("to"), os.O_WRONLY).Fd()), &to, size, 0)
			c.must(err)
			c.equal("bytes copied", n, size)
			c.sync()
			for _, path := range c.sides("to") {
				c.must(harness.Holds(path, old[:1001]+text[11:11+size]+old[min(len(old), 1001+size):])())
			}
		}
	},
}

func TestAMappedPageIsNoHole(t *testing.T) {
	s := harness.NewWorld(t).ShareAndMount(harness.Sharing{ShareFlags: harness.LocalFlags, Unproxied: true})
	s.Sh(s.Mnt, "mkdir target; "+makeSparse+"; cd target; "+makeSparse)
	for _, name := range []string{"sparse", "target/sparse"} {
		if got := dataIn(t, s.In(name)); !slices.Equal(got, sparseData) {
			t.Errorf("%s has data at %d", name, got)
		}
		file, err := os.OpenFile(s.In(name), os.O_RDWR, 0)
		harness.Must(t, err)
		mapped, err := unix.Mmap(int(file.Fd()), 0, 3<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		harness.Must(t, err)
		mapped[1<<20] = 1
		if got := dataIn(t, s.In(name)); len(got) != 6 || got[4] > 1<<20 || got[5] <= 1<<20 {
			t.Errorf("with a mapped page, %s has data at %d", name, got)
		}
		harness.Must(t, errors.Join(unix.Munmap(mapped), file.Close()))
	}
	s.Mount.Stop()
}

func TestUnnamedFilesUnderGrants(t *testing.T) {
	for name, flags := range map[string][]string{"live": nil, "review": {"--review"}} {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorld(t)
			w.Sh(w.Src, "mkdir fixed; echo secret > .env")
			began := harness.Portray(t, w.Src)
			s := w.ShareAndMount(harness.Sharing{ShareFlags: slices.Concat(flags, harness.LocalFlags, []string{"--protect", "fixed", "--protect", "*.lock"})})
			file := openUnnamed(t, s.Mnt)
			for _, closed := range []string{".env", "fixed/new", "new.lock"} {
				if err := linkOpen(file, s.In(closed)); !errors.Is(err, syscall.EACCES) && !errors.Is(err, syscall.EEXIST) {
					t.Errorf("linking it as %s gives %v", closed, err)
				}
			}
			harness.Must(t, errors.Join(linkOpen(file, s.In("new")), file.Close(), os.Mkdir(s.In("target"), 0o755)))
			for _, name := range []string{".mcp.json", "target/local"} {
				file := openUnnamed(t, filepath.Dir(s.In(name)))
				harness.Must(t, errors.Join(linkOpen(file, s.In(name)), file.Close()))
			}
			s.Prints(s.Mnt, "cat .mcp.json new target/local; ls -A", "texttexttext.mcp.json\nfixed\nnew\ntarget")
			s.Mount.Stop()
			s.Share.Stop()
			if flags != nil {
				w.Start("apply", "last").Succeeds()
			}
			w.Prints(w.Src, "cat .env new; ls -A . fixed", "secret\ntext.:\n.env\nfixed\nnew\n\nfixed:")
			w.Undoes(began)
		})
	}
}

func TestCopiesAreMadeAtTheSource(t *testing.T) {
	harness.NeedPrograms(t, "git")
	w := harness.NewWorld(t)
	w.Sh(w.Src, `git init -q; head -c 9M /dev/urandom > large; head -c 5M /dev/urandom > overwritten; echo small > small
		git remote add origin https://user:hunter2@example.invalid/x; yes '# a comment' | head -c 2M >> .git/config`)
	began := harness.Portray(t, w.Src)
	s := w.ShareAndMount(harness.Sharing{ShareFlags: []string{"--protect", "large"}})
	copyFile := func(from, to string) {
		source, err := os.Open(s.In(from))
		harness.Must(t, err)
		target, err := os.OpenFile(s.In(to), os.O_WRONLY|os.O_CREATE, 0o644)
		harness.Must(t, err)
		_, err = target.ReadFrom(source)
		harness.Must(t, errors.Join(err, source.Close(), target.Close()))
	}
	copyFile("large", "overwritten")
	copyFile(".git/config", "config")
	s.Sh(s.Mnt, "cmp large overwritten; cmp .git/config config; ! grep hunter2 config; cat small")
	s.Daemon.Freeze()
	copyFile("small", "copy")
	s.Daemon.Signal(syscall.SIGCONT)
	s.Mount.Stop()
	s.Share.Stop()
	w.Sh(w.Src, "cmp large overwritten; cmp small copy; ! grep hunter2 config")
	var writes []string
	for _, e := range w.Entries() {
		if e.Action == "write" {
			writes = append(writes, fmt.Sprint(e.Path, " ", e.Size>>20))
		}
	}
	if got := strings.Join(writes, ", "); got != "overwritten 9, config 2, copy 0" {
		t.Errorf("the journal has these writes, in MiB: %s", got)
	}
	w.Undoes(began)
}
