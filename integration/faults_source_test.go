//go:build linux

package integration

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// smallDisk makes the source a filesystem of one mebibyte.
func (w *world) smallDisk() {
	w.t.Helper()
	needRoot(w.t)
	must(w.t, unix.Mount("none", w.src, "tmpfs", 0, "size=1m"))
	w.atEnd(func() { _ = unix.Unmount(w.src, unix.MNT_DETACH) })
}

func TestFullDiskNeverReplacesAGoodFile(t *testing.T) {
	w := newWorld(t)
	w.smallDisk()
	put(t, w.at("notes"), "good")
	s := w.shareAndMount(sharing{roundTrip: 200 * time.Millisecond})
	content := strings.Repeat("0123456789abcdef", 100_000)
	must(t, errors.Join(os.WriteFile(s.in("draft"), []byte(content), 0o644), os.Rename(s.in("draft"), s.in("notes"))))
	root, err := os.Open(s.mnt)
	must(t, err)
	wantErrno(t, root.Sync(), syscall.ENOSPC)
	must(t, errors.Join(root.Close(), holds(w.at("notes"), "good")()))

	s.converges()
	wantErrno(t, os.Rename(s.in("draft"), s.in("notes")), syscall.ENOSPC)
	arrived, err := os.ReadFile(w.at("draft"))
	must(t, err)
	s.sh(s.mnt, "rm draft; echo room again > later; sync later")
	s.mount.signal(syscall.SIGTERM)
	s.mount.fails("no space left", `"notes"`)

	saved := []byte(w.sh(w.home, "cat rescue/*/*/0001-*"))
	if copy(saved, arrived); string(saved) != content {
		t.Errorf("the source's %d bytes and the rescued file do not add up to what was written", len(arrived))
	}
}

func TestLeaseThatLostAWriteIsNotCompleted(t *testing.T) {
	w := newWorld(t)
	w.smallDisk()
	script := "head -c 2000000 /dev/zero > big || true"
	w.delegate(w.startExecutor().url, script).fails(`"big" did not reach the source`, "rescue")
	w.ends(protocol.StateError, protocol.TransportError)
	task := w.delegate(w.startExecutor().url, script+"; echo written; sleep 100")
	task.says("written")
	w.start("cancel", "last").succeeds()
	task.fails("cancelled", `"big" did not reach the source`)
	w.start("run", w.src, "--", "sh", "-c", script).fails(`"big" did not reach the source`)
	w.ends(protocol.StateError, protocol.TransportError)
}

func TestOwnerMovesWhatIsBeingWritten(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, lands string }{
		"folder renamed":    {"mv src/dir src/moved", "src/moved"},
		"folder buried":     {"mkdir -p src/a/b; mv src/dir src/a/b/c", "src/a/b/c"},
		"root renamed":      {"mv src renamed; mkdir src", "renamed/dir"},
		"folder deleted":    {"rm -r src/dir", ""},
		"folder replaced":   {"rm -r src/dir; mkdir src/dir", ""},
		"folder moved away": {"mv src/dir away", ""},
		"root deleted":      {"rm -r src", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			put(t, w.at("dir/old"), "")
			s := w.shareAndMount(sharing{})
			old := openFile(t, s.in("dir/old"))
			// The delegator is held still, so that the task's changes and the owner's cross.
			w.daemon.freeze()
			w.sh(w.dir, c.script)
			_, err := old.WriteString("into old")
			must(t, errors.Join(err, os.WriteFile(s.in("dir/new"), []byte("into new"), 0o644)))
			w.daemon.signal(syscall.SIGCONT)

			if err = old.Sync(); c.lands != "" {
				must(t, errors.Join(err, holds(w.path(c.lands, "old"), "into old")(), holds(w.path(c.lands, "new"), "into new")()))
				top, _, _ := strings.Cut(c.lands, "/")
				put(t, w.path(top, "later"), "still watched")
				within(t, promptly, func() error { return sameTrees(w.path(top), s.mnt) })
				s.mount.stop()
				return
			}
			wantErrno(t, err, syscall.ESTALE)
			must(t, errors.Join(w.rescued("old", "into old")(), w.rescued("new", "into new")()))
			eventually(t, absent(s.in("dir/new")))
			s.mount.signal(syscall.SIGTERM)
			s.mount.fails(`"dir/new", "dir/old" did not reach the source`)
			if strays := w.sh(w.dir, "grep -rl --exclude-dir=home 'into [no]' . || true"); strays != "" {
				t.Errorf("written to %s", strays)
			}
		})
	}
}

// The kernel marks as dead a directory that it sees removed, and keeps it for as long as it is open.
func TestOwnerKeepsAnOpenFolderThatTheTaskRemoves(t *testing.T) {
	t.Parallel()
	const fill, move = "touch dir/kept", "mv dir moved; touch moved/kept"
	// The rename of a lent folder waits for the source. That of one which the task made does not.
	for name, c := range map[string]struct {
		task, owner, survivor string
		linkDown              bool
	}{
		"removed and filled":            {"rmdir dir", fill, "dir", false},
		"removed and moved":             {"rmdir dir", move, "moved", false},
		"replaced and filled":           {"mv -T made dir", fill, "dir", false},
		"replaced and moved":            {"mv -T made dir", move, "moved", false},
		"moved while a rename is sent":  {"mv -T lent dir", move, "moved", false},
		"moved while a rename is stuck": {"mv -T lent dir", move, "moved", true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh(w.src, "mkdir dir lent")
			s := w.shareAndMount(sharing{})
			must(t, os.Mkdir(s.in("made"), 0o755))
			s.converges()
			held, err := os.Open(s.in("dir"))
			must(t, err)

			if w.daemon.freeze(); c.linkDown {
				s.link.Cut()
				time.Sleep(300 * time.Millisecond) // for the mount to notice
			}
			task := s.shell(s.mnt, c.task)
			if strings.Contains(c.task, "lent") {
				time.Sleep(500 * time.Millisecond) // for the call to reach the mount
			} else {
				task.wait()
			}
			w.sh(w.src, c.owner)
			w.daemon.signal(syscall.SIGCONT)
			task.succeeds()

			within(t, 3*promptly, exists(s.in(c.survivor+"/kept")))
			s.converges()
			must(t, errors.Join(os.Remove(s.in(c.survivor+"/kept")), held.Close()))
			eventually(t, absent(w.at(c.survivor+"/kept")))
			if s.mount.signal(syscall.SIGTERM); c.owner == fill {
				s.mount.fails("did not reach the source")
			} else {
				s.mount.succeeds()
			}
		})
	}
}

// The kernel looks up each side of a rename. If a name changes hands in between, it takes one directory to replace another.
func TestRenameOntoItselfSparesWhatTheOwnerSwapsIn(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "mkdir a b; touch a/first b/second")
	s := w.shareAndMount(strictly)
	s.converges()
	var held []*os.File
	for _, name := range []string{"a", "b"} {
		dir, err := os.Open(s.in(name))
		must(t, err)
		held = append(held, dir)
	}
	var owner sync.WaitGroup
	var over atomic.Bool
	owner.Go(func() {
		for ; !over.Load(); time.Sleep(time.Millisecond) {
			if err := rename(unix.RENAME_EXCHANGE)(w.at("a"), w.at("b")); err != nil {
				t.Error(err)
			}
		}
	})
	for range 100 {
		_ = unix.Rename(s.in("a"), s.in("a")) // it may lose the race
	}
	over.Store(true)
	owner.Wait()
	for _, dir := range held {
		if names, err := dir.Readdirnames(0); len(names) != 1 {
			t.Errorf("%s has %q: %v", dir.Name(), names, err)
		}
		must(t, dir.Close())
	}
	s.converges()
	s.mount.stop()
}

func TestRestartDoesNotLendAnotherDirectory(t *testing.T) {
	w := newWorld(t)
	task := w.delegate(w.startExecutor().url, "echo ready; sleep 100")
	task.says("ready")
	w.sh(w.dir, "mv src lent; mkdir src")
	w.killDaemon()
	task.fails("no longer the directory that was lent")
}

func TestWatcherOverflow(t *testing.T) {
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(t, err)
	queue, _ := strconv.Atoi(strings.TrimSpace(string(limit)))
	w := newWorld(t)
	for _, name := range []string{"0", "1", "dir/edited", "dir/sub/inner"} {
		put(t, w.at(name), "before")
	}
	s := w.shareAndMount(sharing{})
	s.converges()
	w.daemon.freeze()
	for i := range queue + 5000 {
		must(t, os.Chmod(w.at(strconv.Itoa(i%2)), 0o644))
	}
	w.sh(w.src, "printf after! > dir/edited; mv dir/sub moved")
	w.daemon.signal(syscall.SIGCONT)
	within(t, promptly, func() error { return sameTrees(s.src, s.mnt) })
	put(t, w.at("moved/inner"), "watched again")
	within(t, promptly, holds(s.in("moved/inner"), "watched again"))
}

func TestOutOfWatches(t *testing.T) {
	w := newWorld(t, "--max-watches", "2")
	for i := range 20 {
		put(t, w.at(fmt.Sprintf("d%d/sub/file", i)), "before")
	}
	s := w.shareAndMount(sharing{})
	s.converges()
	w.sh(w.src, "for d in d*; do printf after! > $d/sub/file; touch $d/new; done; mv d7/sub d8/moved; rm -r d9")
	within(t, promptly, func() error { return sameTrees(s.src, s.mnt) })
}

func TestALateRefusalHarmsNoOtherFile(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("good"), "precious")
	s := w.shareAndMount(sharing{})
	causeRefusal := func(dir string) {
		s.sh(s.mnt, "mkdir "+dir+"; sync .")
		w.daemon.freeze()
		put(t, s.in(dir+"/"+dir), "lost")
		must(t, os.Remove(w.at(dir)))
		w.daemon.signal(syscall.SIGCONT)
		eventually(t, w.rescued(dir, "lost"))
	}
	causeRefusal("first")
	wantErrno(t, os.WriteFile(s.in("good"), []byte("new"), 0o644), syscall.EIO)

	causeRefusal("second")
	wantErrno(t, os.WriteFile(s.in("draft"), []byte("new"), 0o644), syscall.ESTALE)
	wantErrno(t, os.Rename(s.in("draft"), s.in("good")), syscall.ESTALE)
	must(t, w.rescued("draft", "new")())
	s.sh(s.mnt, "printf again > draft; mv draft other; sync .")
	must(t, errors.Join(holds(w.at("good"), "precious")(), holds(w.at("other"), "again")()))
}

func TestAMountInsideItsSourceDoesNotShowItself(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("file"), "text")
	s := w.shareOnly(sharing{})
	s.mnt = w.mkdir("src/inner")
	s.startMount(sharing{})
	s.link.Cut() // has the tree listed again, now with the mount in it
	eventually(t, absent(s.in("inner")))
	if got := s.sh(s.mnt, "find ."); got != ".\n./file" {
		t.Errorf("the mount shows %q", got)
	}
}
