//go:build linux

package mount

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/player"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

// localInEachMode mounts a source that has a node_modules of the owner's, and checks that this is left alone.
func localInEachMode(t *testing.T, test func(s *harness.Shared)) {
	t.Parallel()
	for mode, how := range map[string]harness.Sharing{"direct": {}, "strict": harness.Strictly, "likeMacOS": {LikeMacOS: true}} {
		t.Run(mode, func(t *testing.T) {
			testenv.SoakUnless(t, mode == "direct")
			w := harness.NewWorld(t)
			harness.Put(t, w.At("node_modules/theirs"), "the owner's")
			harness.Put(t, w.At("pkg/code"), "code")
			how.ShareFlags, how.Unproxied = harness.LocalFlags, true
			s := w.ShareAndMount(how)
			test(s)
			s.Mount.Stop()
			w.Prints(w.Src, "find . -path '*node_modules/*' -o -path '*target/*'; cat node_modules/theirs", "./node_modules/theirs\nthe owner's")
			harness.Must(t, w.KeepsLocally(0)())
		})
	}
}

func TestLocalFoldersStayInTheMount(t *testing.T) {
	localInEachMode(t, func(s *harness.Shared) {
		s.Prints(s.Mnt, `ls; mkdir -p node_modules/dep pkg/target; echo built > pkg/target/out; echo kept > pkg/node_modules
			cp /bin/echo node_modules/dep/tool; ln -s dep/tool node_modules/link; node_modules/link ran
			stat -c %F node_modules; find . | sort; sync .`,
			"pkg\nran\ndirectory\n.\n./node_modules\n./node_modules/dep\n./node_modules/dep/tool\n./node_modules/link\n"+
				"./pkg\n./pkg/code\n./pkg/node_modules\n./pkg/target\n./pkg/target/out")
		// Only a folder is local, and not a file of the same name.
		s.Prints(s.Src, "ls pkg; cat pkg/node_modules", "code\nnode_modules\nkept")
		if log := s.Start("log", "last").Succeeds(); strings.Contains(log, "target") || !strings.Contains(log, "pkg/node_modules") {
			s.T.Errorf("the journal has:\n%s", log)
		}

		harness.Must(s.T, s.KeepsLocally(2)())
		open := harness.OpenFile(s.T, s.In("pkg/target/out"))
		s.Sh(s.Mnt, "rm -r node_modules pkg/target")
		harness.Eventually(s.T, s.KeepsLocally(1))
		harness.Must(s.T, harness.Holds(fmt.Sprintf("/proc/self/fd/%d", open.Fd()), "built\n")())
		harness.Must(s.T, open.Close())
		harness.Eventually(s.T, s.KeepsLocally(0))
	})
}

func TestLocalFolderHidesALaterFileOfTheOwners(t *testing.T) {
	localInEachMode(t, func(s *harness.Shared) {
		s.Sh(s.Mnt, "mkdir target; echo built > target/out")
		s.Sh(s.Src, "echo late > target; touch witness")
		harness.Eventually(s.T, harness.Exists(s.In("witness")))
		s.Prints(s.Mnt, "ls; cat target/out; rm -r target", "pkg\ntarget\nwitness\nbuilt")
		harness.Eventually(s.T, harness.Holds(s.In("target"), "late\n"))
		harness.Must(s.T, harness.Holds(s.At("target"), "late\n")())
	})
}

func TestLocalFolderBoundary(t *testing.T) {
	localInEachMode(t, func(s *harness.Shared) {
		s.Sh(s.Mnt, "mkdir -p node_modules/dep deep/er; echo built > node_modules/file; mkdir large; head -c 100000 /dev/zero > large/file")
		for _, names := range [][2]string{
			{"pkg/code", "node_modules/code"}, {"node_modules/file", "file"}, {"node_modules/file", "target"}, {"node_modules", "aside"},
			{"node_modules/dep", "dep"}, {"pkg", "node_modules/pkg"}, {"pkg", "target"}, {"deep", "target"}, {"large", "target"},
		} {
			if err := unix.Rename(s.In(names[0]), s.In(names[1])); err != syscall.EXDEV { //nolint:errorlint // It is a bare errno.
				s.T.Errorf("renaming %q gives %v", names, err)
			}
		}
		harness.WantErrno(s.T, os.Link(s.In("pkg/code"), s.In("node_modules/code")), syscall.EXDEV)
		harness.WantErrno(s.T, os.Link(s.In("node_modules/file"), s.In("file")), syscall.EXDEV)
		harness.WantErrno(s.T, player.Rename(unix.RENAME_EXCHANGE)(s.In("pkg"), s.In("node_modules")), syscall.EXDEV)
		s.Sh(s.Mnt, "mv node_modules/file out; sync .")
		s.Prints(s.Src, "cat out pkg/code", "built\ncode")
	})
}

func TestLocalFolderGoesWithItsParent(t *testing.T) {
	localInEachMode(t, func(s *harness.Shared) {
		s.Sh(s.Mnt, "mkdir -p app/target other; echo built > app/target/out")
		harness.WantErrno(s.T, unix.Rmdir(s.In("app")), syscall.ENOTEMPTY)
		harness.WantErrno(s.T, unix.Rename(s.In("other"), s.In("app")), syscall.ENOTEMPTY)
		s.Prints(s.Mnt, "mv app pkg/moved; cat pkg/moved/target/out; stat -c %h pkg/moved; mkdir app; ls app; sync .", "built\n3")
		s.Sh(s.Src, "mv pkg renamed")
		harness.Eventually(s.T, harness.Holds(s.In("renamed/moved/target/out"), "built\n"))
		s.Prints(s.Mnt, "mv renamed/moved/target app/node_modules; ls renamed/moved; cat app/node_modules/out; rm -r app renamed; sync .", "built")
		s.Prints(s.Src, "ls", "node_modules\nother")
	})
}

func TestLocalFolderMadeUnderAnotherName(t *testing.T) {
	localInEachMode(t, func(s *harness.Shared) {
		s.Sh(s.Mnt, "mkdir -m 750 draft; echo tag > draft/CACHEDIR.TAG; : > draft/empty")
		open, identity := harness.OpenFile(s.T, s.In("draft/CACHEDIR.TAG")), "stat -c '%i %a %y' . *"
		before := s.Sh(s.In("draft"), identity)
		harness.Must(s.T, unix.Rename(s.In("draft"), s.In("target")))
		s.Prints(s.In("target"), identity, before)
		_, err := open.WriteAt([]byte("more\n"), 4)
		harness.Must(s.T, err)
		harness.Must(s.T, open.Close())
		s.Prints(s.Mnt, "mkdir target/debug; cat target/CACHEDIR.TAG; ls . target; sync .", "tag\nmore\n.:\npkg\ntarget\n\ntarget:\nCACHEDIR.TAG\ndebug\nempty")
		s.Prints(s.Src, "ls", "node_modules\npkg")

		// The loser of a race keeps what it has prepared.
		s.Sh(s.Mnt, "mkdir draft; echo second > draft/CACHEDIR.TAG")
		harness.WantErrno(s.T, unix.Rename(s.In("draft"), s.In("target")), syscall.ENOTEMPTY)
		s.Prints(s.Mnt, "cat draft/CACHEDIR.TAG; rm -r target/*; mv -T draft target; cat target/CACHEDIR.TAG", "second\nsecond")
	})
}

func TestLocalFolderBehavesLikeADisk(t *testing.T) {
	localInEachMode(t, func(s *harness.Shared) {
		for seed := uint64(*player.FirstSeed); seed < uint64(*player.FirstSeed+player.Sequences()); seed++ {
			s.Watchdog.Reset(4 * harness.Patience)
			plain, local := s.Path("plain"), s.In("target")
			harness.Must(s.T, player.New(plain, seed).Furnish())
			harness.Must(s.T, player.New(local, seed).Furnish())
			playAlike(s.T, player.New(plain, seed), player.New(local, seed), player.AllMoves)
			harness.Must(s.T, harness.SameTrees(plain, local))
			harness.Must(s.T, os.RemoveAll(plain))
			harness.Must(s.T, os.RemoveAll(local))
		}
		harness.Eventually(s.T, s.KeepsLocally(0))
	})
}

func TestLocalFolderPassesPOSIXTests(t *testing.T) {
	localInEachMode(t, func(s *harness.Shared) {
		for name, test := range posixTests(s) {
			if posixDifferences[name] == nil {
				dir := s.In("target/" + name)
				harness.Must(s.T, os.MkdirAll(dir, 0o755))
				s.T.Run(name, func(t *testing.T) { test(t, dir) })
			}
		}
	})
}

func TestLocalFolderListsManyNames(t *testing.T) {
	localInEachMode(t, func(s *harness.Shared) {
		s.Prints(s.In("pkg"), `seq 300 | xargs touch; mkdir target node_modules; ls | wc -l; ls | sort -u | wc -l
			cd target; seq 3000 | xargs touch; ls | wc -l; find . -type f -delete; ls`, "303\n303\n3000")
	})
}

func TestLocalFilesTakeLocks(t *testing.T) {
	harness.DetectRaces(t)
	localInEachMode(t, func(s *harness.Shared) {
		harness.Must(s.T, os.Mkdir(s.In("target"), 0o755))
		for name, lock := range lockers {
			first, second := harness.OpenFile(s.T, s.In("target/"+name)), harness.OpenFile(s.T, s.In("target/"+name))
			harness.Must(s.T, lock(first))
			harness.WantErrno(s.T, lock(second), syscall.EAGAIN)
			harness.Must(s.T, first.Close())
			harness.Eventually(s.T, func() error { return lock(second) })
			harness.Must(s.T, second.Close())
		}
		first, second := harness.OpenFile(s.T, s.In("target/ranges")), harness.OpenFile(s.T, s.In("target/ranges"))
		harness.Must(s.T, lockRange(first, unix.F_WRLCK, 0, 30))
		harness.Must(s.T, lockRange(first, unix.F_RDLCK, 10, 10))
		harness.Must(s.T, lockRange(second, unix.F_RDLCK, 10, 10))
		for _, start := range []int64{9, 20} {
			harness.WantErrno(s.T, lockRange(second, unix.F_RDLCK, start, 1), syscall.EAGAIN)
		}
		harness.Must(s.T, first.Close())
		harness.Must(s.T, second.Close())
		s.Prints(s.In("target"), `echo 0 > count; for i in $(seq 20); do flock lock sh -c 'echo $(($(cat count) + 1)) > count' & done; wait; cat count`, "20")
	})
}

func TestLocalFoldersUnderNPM(t *testing.T) {
	harness.NeedPrograms(t, "npm", "node", "tar")
	w := harness.NewWorld(t)
	harness.Put(t, w.Path("package/package.json"), `{"name": "dep", "version": "1.0.0", "bin": {"dep": "cli.js"}}`)
	harness.Put(t, w.Path("package/cli.js"), "#!/usr/bin/env node\nconsole.log('installed')")
	harness.Put(t, w.At("package.json"), `{"name": "app", "version": "1.0.0"}`)
	harness.Put(t, w.At("node_modules/theirs"), "the owner's")
	w.Sh(w.Dir, "tar -czf src/dep.tgz package")
	const npm = "npm --offline --silent --no-audit --no-fund --no-update-notifier "
	if got := w.Task(npm+"install ./dep.tgz; "+npm+"ci; node_modules/.bin/dep", harness.LocalFlags...).Succeeds(); got != "installed\n" {
		t.Errorf("the task printed %q", got)
	}
	w.Prints(w.Src, "find . -type f | sort", "./dep.tgz\n./node_modules/theirs\n./package-lock.json\n./package.json")
}
