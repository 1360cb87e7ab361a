//go:build linux

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

var localFlags = []string{"--local", "node_modules", "--local", "target/"}

// localInEachMode mounts a source that has a node_modules of the owner's, and checks that this is left alone.
func localInEachMode(t *testing.T, test func(s *shared)) {
	t.Parallel()
	for mode, how := range map[string]sharing{"direct": {}, "strict": strictly, "likeMacOS": {likeMacOS: true}} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t)
			put(t, w.at("node_modules/theirs"), "the owner's")
			put(t, w.at("pkg/code"), "code")
			how.shareFlags, how.unproxied = localFlags, true
			s := w.shareAndMount(how)
			test(s)
			s.mount.stop()
			w.prints(w.src, "find . -path '*node_modules/*' -o -path '*target/*'; cat node_modules/theirs", "./node_modules/theirs\nthe owner's")
			must(t, w.keepsLocally(0)())
		})
	}
}

// keepsLocally checks how many files' content is on the executor's disk.
func (w *world) keepsLocally(want int) func() error {
	return func() error {
		ofMounts, _ := filepath.Glob(filepath.Join(w.home, "local/*/*"))
		ofTasks, _ := filepath.Glob(filepath.Join(w.home, "work/*/.state/tasks/*/local/*/*"))
		if files := append(ofMounts, ofTasks...); len(files) != want {
			return fmt.Errorf("want the content of %d local files, have %q", want, files)
		}
		return nil
	}
}

func TestLocalFoldersStayInTheMount(t *testing.T) {
	localInEachMode(t, func(s *shared) {
		s.prints(s.mnt, `ls; mkdir -p node_modules/dep pkg/target; echo built > pkg/target/out; echo kept > pkg/node_modules
			cp /bin/echo node_modules/dep/tool; ln -s dep/tool node_modules/link; node_modules/link ran
			stat -c %F node_modules; find . | sort; sync .`,
			"pkg\nran\ndirectory\n.\n./node_modules\n./node_modules/dep\n./node_modules/dep/tool\n./node_modules/link\n"+
				"./pkg\n./pkg/code\n./pkg/node_modules\n./pkg/target\n./pkg/target/out")
		// Only a folder is local, and not a file of the same name.
		s.prints(s.src, "ls pkg; cat pkg/node_modules", "code\nnode_modules\nkept")
		if log := s.start("log", "last").succeeds(); strings.Contains(log, "target") || !strings.Contains(log, "pkg/node_modules") {
			s.t.Errorf("the journal has:\n%s", log)
		}

		must(s.t, s.keepsLocally(2)())
		open := openFile(s.t, s.in("pkg/target/out"))
		s.sh(s.mnt, "rm -r node_modules pkg/target")
		eventually(s.t, s.keepsLocally(1))
		must(s.t, holds(fmt.Sprintf("/proc/self/fd/%d", open.Fd()), "built\n")())
		must(s.t, open.Close())
		eventually(s.t, s.keepsLocally(0))
	})
}

func TestLocalFolderHidesALaterFileOfTheOwners(t *testing.T) {
	localInEachMode(t, func(s *shared) {
		s.sh(s.mnt, "mkdir target; echo built > target/out")
		s.sh(s.src, "echo late > target; touch witness")
		eventually(s.t, exists(s.in("witness")))
		s.prints(s.mnt, "ls; cat target/out; rm -r target", "pkg\ntarget\nwitness\nbuilt")
		eventually(s.t, holds(s.in("target"), "late\n"))
		must(s.t, holds(s.at("target"), "late\n")())
	})
}

func TestLocalFolderBoundary(t *testing.T) {
	localInEachMode(t, func(s *shared) {
		s.sh(s.mnt, "mkdir -p node_modules/dep deep/er; echo built > node_modules/file; mkdir large; head -c 100000 /dev/zero > large/file")
		for _, names := range [][2]string{
			{"pkg/code", "node_modules/code"}, {"node_modules/file", "file"}, {"node_modules/file", "target"}, {"node_modules", "aside"},
			{"node_modules/dep", "dep"}, {"pkg", "node_modules/pkg"}, {"pkg", "target"}, {"deep", "target"}, {"large", "target"},
		} {
			if err := unix.Rename(s.in(names[0]), s.in(names[1])); err != syscall.EXDEV { //nolint:errorlint // It is a bare errno.
				s.t.Errorf("renaming %q gives %v", names, err)
			}
		}
		wantErrno(s.t, os.Link(s.in("pkg/code"), s.in("node_modules/code")), syscall.EXDEV)
		wantErrno(s.t, os.Link(s.in("node_modules/file"), s.in("file")), syscall.EXDEV)
		wantErrno(s.t, rename(unix.RENAME_EXCHANGE)(s.in("pkg"), s.in("node_modules")), syscall.EXDEV)
		s.sh(s.mnt, "mv node_modules/file out; sync .")
		s.prints(s.src, "cat out pkg/code", "built\ncode")
	})
}

func TestLocalFolderGoesWithItsParent(t *testing.T) {
	localInEachMode(t, func(s *shared) {
		s.sh(s.mnt, "mkdir -p app/target other; echo built > app/target/out")
		wantErrno(s.t, unix.Rmdir(s.in("app")), syscall.ENOTEMPTY)
		wantErrno(s.t, unix.Rename(s.in("other"), s.in("app")), syscall.ENOTEMPTY)
		s.prints(s.mnt, "mv app pkg/moved; cat pkg/moved/target/out; stat -c %h pkg/moved; mkdir app; ls app; sync .", "built\n3")
		s.sh(s.src, "mv pkg renamed")
		eventually(s.t, holds(s.in("renamed/moved/target/out"), "built\n"))
		s.prints(s.mnt, "mv renamed/moved/target app/node_modules; ls renamed/moved; cat app/node_modules/out; rm -r app renamed; sync .", "built")
		s.prints(s.src, "ls", "node_modules\nother")
	})
}

func TestLocalFolderMadeUnderAnotherName(t *testing.T) {
	localInEachMode(t, func(s *shared) {
		s.sh(s.mnt, "mkdir -m 750 draft; echo tag > draft/CACHEDIR.TAG; : > draft/empty")
		open, identity := openFile(s.t, s.in("draft/CACHEDIR.TAG")), "stat -c '%i %a %y' . *"
		before := s.sh(s.in("draft"), identity)
		must(s.t, unix.Rename(s.in("draft"), s.in("target")))
		s.prints(s.in("target"), identity, before)
		_, err := open.WriteAt([]byte("more\n"), 4)
		must(s.t, err)
		must(s.t, open.Close())
		s.prints(s.mnt, "mkdir target/debug; cat target/CACHEDIR.TAG; ls . target; sync .", "tag\nmore\n.:\npkg\ntarget\n\ntarget:\nCACHEDIR.TAG\ndebug\nempty")
		s.prints(s.src, "ls", "node_modules\npkg")

		// The loser of a race keeps what it has prepared.
		s.sh(s.mnt, "mkdir draft; echo second > draft/CACHEDIR.TAG")
		wantErrno(s.t, unix.Rename(s.in("draft"), s.in("target")), syscall.ENOTEMPTY)
		s.prints(s.mnt, "cat draft/CACHEDIR.TAG; rm -r target/*; mv -T draft target; cat target/CACHEDIR.TAG", "second\nsecond")
	})
}

func TestLocalFolderBehavesLikeADisk(t *testing.T) {
	localInEachMode(t, func(s *shared) {
		for seed := uint64(*firstSeed); seed < uint64(*firstSeed+*sequences); seed++ {
			s.watchdog.Reset(4 * patience)
			plain, local := s.path("plain"), s.in("target")
			must(s.t, newPlayer(plain, seed).furnish())
			must(s.t, newPlayer(local, seed).furnish())
			playAlike(s.t, newPlayer(plain, seed), newPlayer(local, seed), allMoves)
			must(s.t, sameTrees(plain, local))
			must(s.t, os.RemoveAll(plain))
			must(s.t, os.RemoveAll(local))
		}
		eventually(s.t, s.keepsLocally(0))
	})
}

func TestLocalFolderPassesPOSIXTests(t *testing.T) {
	localInEachMode(t, func(s *shared) {
		for name, test := range posixTests(s) {
			if posixDifferences[name] == nil {
				dir := s.in("target/" + name)
				must(s.t, os.MkdirAll(dir, 0o755))
				s.t.Run(name, func(t *testing.T) { test(t, dir) })
			}
		}
	})
}

func TestLocalFolderListsManyNames(t *testing.T) {
	localInEachMode(t, func(s *shared) {
		s.prints(s.in("pkg"), `seq 300 | xargs touch; mkdir target node_modules; ls | wc -l; ls | sort -u | wc -l
			cd target; seq 3000 | xargs touch; ls | wc -l; find . -type f -delete; ls`, "303\n303\n3000")
	})
}

func TestLocalFilesTakeLocks(t *testing.T) {
	localInEachMode(t, func(s *shared) {
		must(s.t, os.Mkdir(s.in("target"), 0o755))
		for name, lock := range lockers {
			first, second := openFile(s.t, s.in("target/"+name)), openFile(s.t, s.in("target/"+name))
			must(s.t, lock(first))
			wantErrno(s.t, lock(second), syscall.EAGAIN)
			must(s.t, first.Close())
			eventually(s.t, func() error { return lock(second) })
			must(s.t, second.Close())
		}
		first, second := openFile(s.t, s.in("target/ranges")), openFile(s.t, s.in("target/ranges"))
		must(s.t, lockRange(first, unix.F_WRLCK, 0, 30))
		must(s.t, lockRange(first, unix.F_RDLCK, 10, 10))
		must(s.t, lockRange(second, unix.F_RDLCK, 10, 10))
		for _, start := range []int64{9, 20} {
			wantErrno(s.t, lockRange(second, unix.F_RDLCK, start, 1), syscall.EAGAIN)
		}
		must(s.t, first.Close())
		must(s.t, second.Close())
		s.prints(s.in("target"), `echo 0 > count; for i in $(seq 20); do flock lock sh -c 'echo $(($(cat count) + 1)) > count' & done; wait; cat count`, "20")
	})
}

func TestLocalFoldersUnderNPM(t *testing.T) {
	needPrograms(t, "npm", "node", "tar")
	w := newWorld(t)
	put(t, w.path("package/package.json"), `{"name": "dep", "version": "1.0.0", "bin": {"dep": "cli.js"}}`)
	put(t, w.path("package/cli.js"), "#!/usr/bin/env node\nconsole.log('installed')")
	put(t, w.at("package.json"), `{"name": "app", "version": "1.0.0"}`)
	put(t, w.at("node_modules/theirs"), "the owner's")
	w.sh(w.dir, "tar -czf src/dep.tgz package")
	const npm = "npm --offline --silent --no-audit --no-fund --no-update-notifier "
	if got := w.task(npm+"install ./dep.tgz; "+npm+"ci; node_modules/.bin/dep", localFlags...).succeeds(); got != "installed\n" {
		t.Errorf("the task printed %q", got)
	}
	w.prints(w.src, "find . -type f | sort", "./dep.tgz\n./node_modules/theirs\n./package-lock.json\n./package.json")
}
