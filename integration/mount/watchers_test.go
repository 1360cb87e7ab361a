//go:build linux

package mount

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

var eventNames = map[uint32]string{
	unix.IN_CREATE: "create", unix.IN_DELETE: "delete", unix.IN_MODIFY: "modify", unix.IN_CLOSE_WRITE: "close", unix.IN_ATTRIB: "attrib",
	unix.IN_MOVED_FROM: "from", unix.IN_MOVED_TO: "to", unix.IN_DELETE_SELF: "gone", unix.IN_MOVE_SELF: "moved",
}

// A listener keeps a line for each inotify event, such as "create dir/new/". The second of a pair names the first.
type listener struct {
	t    *testing.T
	root string
	fd   int

	mu      sync.Mutex
	watched map[int32]string
	heard   []string
}

// listen passes each line to react, if that is set, before it keeps it.
func listen(t *testing.T, root string, react func(line string) string, names ...string) *listener {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	harness.Must(t, err)
	l, file := &listener{t: t, root: root, fd: fd, watched: map[int32]string{}}, os.NewFile(uintptr(fd), "inotify")
	t.Cleanup(func() { _ = file.Close() })
	var mask uint32
	for bit := range eventNames {
		mask |= bit
	}
	for _, name := range names {
		watch, err := unix.InotifyAddWatch(fd, path.Join(root, name), mask)
		harness.Must(t, err)
		l.watched[int32(watch)] = name
	}
	go l.read(file, react)
	return l
}

func (l *listener) read(file *os.File, react func(string) string) {
	departures := map[uint32]string{}
	for buffer := make([]byte, 64<<10); ; {
		size, err := file.Read(buffer)
		if err != nil {
			return
		}
		for rest := bytes.NewBuffer(buffer[:size]); rest.Len() > 0; {
			var e unix.InotifyEvent
			_ = binary.Read(rest, binary.NativeEndian, &e)
			kind, name := eventNames[e.Mask&^unix.IN_ISDIR], path.Join(l.watched[e.Wd], strings.TrimRight(string(rest.Next(int(e.Len))), "\x00"))
			if e.Mask&unix.IN_ISDIR != 0 {
				name += "/"
			}
			if kind == "from" {
				departures[e.Cookie] = name + " "
			} else {
				name = departures[e.Cookie] + name
			}
			line := kind + " " + name
			if react != nil {
				line = react(line)
			}
			l.mu.Lock()
			l.heard = append(l.heard, line)
			l.mu.Unlock()
		}
	}
}

func (l *listener) lines() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.heard)
}

// hears waits for the lines in that order, with any others between them, and forgets all so far.
func (l *listener) hears(want ...string) (heard []string) {
	l.t.Helper()
	harness.Within(l.t, 4*harness.Promptly, func() error {
		heard = l.lines()
		missing := want
		for _, line := range heard {
			if len(missing) > 0 && missing[0] == line {
				missing = missing[1:]
			}
		}
		if len(missing) > 0 {
			return fmt.Errorf("want %q, have heard %q", missing[0], heard[max(0, len(heard)-50):])
		}
		return nil
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard = l.heard[len(heard):]
	return heard
}

func tasksEntries(w *harness.World) []protocol.Entry {
	return slices.DeleteFunc(w.Entries(), func(e protocol.Entry) bool { return e.Actor == protocol.ActorOwner || e.Path == "" })
}

func TestWatchersHearTheOwner(t *testing.T) {
	harness.DetectRaces(t)
	t.Parallel()
	steps := []struct {
		script string
		want   []string
	}{
		{"printf ONE > dir/one", []string{"modify dir/one", "close dir/one"}},
		{"printf more >> dir/unread", []string{"modify dir/unread", "close dir/unread"}},
		{"printf new > dir/missing", []string{"create dir/missing", "modify dir/missing", "close dir/missing"}},
		{"chmod 444 dir/missing", []string{"attrib dir/missing"}},
		{"chmod 700 .", []string{"attrib ./"}},
		{"ln -s one dir/link", []string{"create dir/link"}},
		{"mkdir dir/new", []string{"create dir/new/"}},
		{"mv dir/one dir/uno", []string{"from dir/one", "to dir/one dir/uno", "moved dir/one"}},
		{"mv dir/uno a", []string{"from dir/uno", "to dir/uno a"}},
		{"printf saved > ../draft; mv ../draft dir/saved", []string{"to dir/saved", "gone dir/saved"}},
		{"printf again > dir/.draft", []string{"close dir/.draft"}},
		{"mv dir/.draft dir/saved", []string{"to dir/.draft dir/saved"}},
		{"rm -f dir/missing", []string{"delete dir/missing"}},
		{"rm a", []string{"delete a", "gone dir/one"}},
		{"mv dir/sub moved", []string{"from dir/sub/", "to dir/sub/ moved/"}},
		{"printf TWO > moved/two", []string{"modify dir/sub/two"}},
		{"rm -r moved", []string{"delete dir/sub/two", "delete moved/", "gone dir/sub"}},
		{"mv old ../away", []string{"delete old/deep/file", "gone old/deep", "delete old/", "gone old"}},
	}
	for mode, how := range map[string]harness.Sharing{"direct": {}, "strict": harness.Strictly} {
		t.Run(mode, func(t *testing.T) {
			w := harness.NewWorld(t)
			for _, name := range []string{"dir/one", "dir/unread", "dir/saved", "dir/sub/two", "old/deep/file"} {
				harness.Put(t, w.At(name), "old")
			}
			s := w.ShareAndMount(how)
			l := listen(t, s.Mnt, nil, ".", "dir", "dir/one", "dir/saved", "dir/sub", "old", "old/deep")
			harness.Must(t, harness.Absent(s.In("dir/missing"))())
			for _, step := range steps {
				w.Sh(w.Src, step.script)
				l.hears(step.want...)
			}
			s.Converges()

			// Nothing comes back to the source, and the task's own changes are heard once.
			echoes := listen(t, s.Src, nil, ".", "dir")
			w.Sh(w.Src, "printf x > dir/unread")
			l.hears("close dir/unread")
			echoes.hears("close dir/unread")
			w.Sh(s.Mnt, "mkdir own; rmdir own; sync .")
			l.hears("create own/", "delete own/")
			harness.Put(t, w.At("last"), "")
			if heard := l.hears("create last"); slices.ContainsFunc(heard, func(line string) bool { return strings.Contains(line, "own") }) {
				t.Errorf("the task's changes are heard again: %q", heard)
			}
			for _, line := range echoes.hears("close last") {
				if strings.Contains(line, "dir") {
					t.Errorf("the source has had the event %q", line)
				}
			}
			s.Mount.Stop()
			if entries := tasksEntries(w); len(entries) != 2 {
				t.Errorf("the journal has %+v, want only the task's folder", entries)
			}
		})
	}
}

func TestWatchersFindWhatTheyHearOf(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	harness.Put(t, w.At("file"), "old")
	s := w.ShareAndMount(harness.Sharing{})
	l := listen(t, s.Mnt, func(line string) string {
		content, _ := os.ReadFile(s.In("file"))
		return line + " " + string(content)
	}, ".")
	// This one keeps the kernel's answer about the name warm, whatever that is.
	poller := w.Shell(s.Mnt, "while :; do test -e file || :; done")
	for i := range testenv.Size(10, 500) {
		content := fmt.Sprintf("%04d", i)
		harness.Put(t, w.Path("draft"), content)
		harness.Must(t, os.Rename(w.Path("draft"), w.At("file")))
		l.hears("to file " + content)
		harness.Must(t, os.Remove(w.At("file")))
		l.hears("delete file ")
		harness.Put(t, w.At("file"), "old")
		l.hears("close file old")
	}
	poller.Kill()
}

// The folder goes at every distance from its file's event: before that is raised, meanwhile, and after.
func TestWatchersHearOfAFileWhoseFolderGoesNext(t *testing.T) {
	w := harness.NewWorld(t)
	var folders []string
	for i := range testenv.Size(300, 1000) {
		folders = append(folders, fmt.Sprint("dir", i))
		harness.Put(t, w.At(folders[i]+"/file"), "")
	}
	s := w.ShareAndMount(harness.Sharing{})
	w.Sh(s.Mnt, "ls -R")
	l := listen(t, s.Mnt, nil, folders...)
	for i, folder := range folders {
		harness.Must(t, os.Remove(w.At(folder+"/file")))
		time.Sleep(time.Duration(i%100) * 100 * time.Microsecond)
		harness.Must(t, os.Remove(w.At(folder)))
		l.hears("delete "+folder+"/file", "gone "+folder)
	}
}

func TestWatchersHearOfManyFiles(t *testing.T) {
	w := harness.NewWorld(t)
	s := w.ShareAndMount(harness.Sharing{})
	l := listen(t, s.Mnt, nil, ".")
	count := testenv.Size(300, 3000)
	w.Sh(w.Src, fmt.Sprintf("seq %d | xargs touch", count))
	harness.Eventually(t, func() error {
		if made := slices.DeleteFunc(l.lines(), func(line string) bool { return !strings.HasPrefix(line, "create ") }); len(made) != count {
			return fmt.Errorf("have heard of %d new files, want %d", len(made), count)
		}
		return nil
	})
	s.Converges()
}

// The first round is skipped, since nobody listens. The second must not be.
func TestWatcherThatATaskStartsLateHearsOfManyFiles(t *testing.T) {
	harness.NeedPrograms(t, "inotifywait")
	w := harness.NewWorldOfNobody(t)
	task := w.Task(`ls; echo began; until test -e last; do sleep 0.05; done
		inotifywait -m -e delete . 2>&1 & ` + w.Until("end"))
	task.Says("began")
	w.Sh(w.Src, "seq 400 | xargs touch; touch last")
	task.Says("Watches established")
	w.Sh(w.Src, "seq 400 | xargs rm")
	task.Says("(DELETE (?s:.*?)){400}")
	w.Signal("end")
	task.Succeeds()
}

// A thread that waits for its own process's answer must not keep that process from dying.
func TestMountThatIsKilledAmongEventsDies(t *testing.T) {
	harness.NeedRoot(t)
	w := harness.NewWorld(t)
	for range testenv.Size(3, 30) {
		s := w.ShareAndMount(harness.Sharing{})
		l := listen(t, s.Mnt, nil, ".")
		owner := w.Shell(w.Src, "while :; do seq 300 | xargs touch; seq 300 | xargs rm; done")
		harness.Eventually(t, func() error {
			if heard := len(l.lines()); heard < 100 {
				return fmt.Errorf("have heard only %d events", heard)
			}
			return nil
		})
		s.Mount.Kill()
		owner.Kill()
		harness.WantErrno(t, unix.Statfs(s.Mnt, new(unix.Statfs_t)), unix.ENOTCONN)
		harness.Must(t, unix.Unmount(s.Mnt, unix.MNT_DETACH))
		s.Share.Kill()
		w.Sh(w.Src, "rm -f *")
	}
}

func TestWatchersHearOfOtherFoldersWhileOneWaitsForApproval(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("asked/file"), "")
	harness.Put(t, w.At("free/file"), "")
	s := w.ShareAndMount(harness.Sharing{ShareFlags: []string{"--ask", "asked/new"}})
	l := listen(t, s.Mnt, nil, "asked", "free")
	waiting := w.Shell(s.Mnt, "exec mkdir asked/new")
	harness.Eventually(t, func() error {
		if len(w.Approvals()) == 0 {
			return errors.New("nothing waits for approval")
		}
		return nil
	})
	w.Sh(w.Src, "touch asked/first; touch free/second")
	l.hears("create free/second")
	waiting.Kill()
	l.hears("create asked/first")
}

func TestWatchersOfADelegatedTaskThatMayOnlyRead(t *testing.T) {
	harness.NeedPrograms(t, "inotifywait")
	w := harness.NewWorld(t)
	harness.Put(t, w.At("file"), "")
	task := w.Delegate(w.StartExecutor().URL, "(: >> file) || echo refused; inotifywait -e close_write . 2>&1", "--read-only")
	task.Says("refused(?s:.*)Watches established")
	harness.Put(t, w.At("file"), "new")
	task.Says("CLOSE_WRITE,CLOSE file")
	task.Succeeds()
}

func TestWatchersInATask(t *testing.T) {
	harness.NeedPrograms(t, "node", "inotifywait")
	t.Parallel()
	for name, flags := range map[string][]string{"protected": {"--protect", "src"}, "read-only": {"--read-only"}} {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorldOfNobody(t)
			w.Sh(w.Src, `mkdir src; echo 'console.log("runs", require("./word"))' > src/main.js; echo 'module.exports = "first"' > src/word.js`)
			task := w.Task("inotifywait -mr --format '%e %w%f' . 2>&1 & node --watch src/main.js & "+w.Until("end")+"; echo done", flags...)
			task.Says("Watches established")
			task.Says("runs first(?s:.*)Completed")
			w.Sh(w.Src, `echo 'module.exports = "second"' > src/word.js`)
			task.Says("CLOSE_WRITE,CLOSE ./src/word.js")
			task.Says("runs second(?s:.*)Completed")
			w.Sh(w.Src, `echo 'module.exports = "third"' > src/.draft; mv src/.draft src/word.js`)
			task.Says("MOVED_TO ./src/word.js")
			task.Says("runs third")
			w.Sh(w.Src, "mkdir src/new")
			task.Says("CREATE,ISDIR ./src/new(?s:.*)CLOSE_NOWRITE,CLOSE,ISDIR ./src/new")
			w.Sh(w.Src, "echo > src/new/file")
			task.Says("CREATE ./src/new/file")
			w.Sh(w.Src, "rm -r src/new")
			task.Says("DELETE ./src/new/file(?s:.*)DELETE,ISDIR ./src/new")
			w.Signal("end")
			task.Succeeds()
			if entries := tasksEntries(w); len(entries) != 0 {
				t.Errorf("the journal has %+v", entries)
			}
		})
	}
}
