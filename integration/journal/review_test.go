//go:build linux

package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// layerDir returns the layer of the last lease's fork.
func layerDir(w *harness.World) string {
	return filepath.Join(w.Home, "leases", w.Status("last").ID, "layers", "workspace")
}

func TestReviewLeavesTheSourceUntilApply(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, `mkdir -m 750 dir; for f in both mine theirs dir/gone; do echo old > $f; done; ln -s both link; touch -hd @1000000000.123456789 *`)
	before := w.Sh(w.Src, harness.ListTree)
	task := w.Review(harness.ListTree + `; echo task | tee both theirs new >/dev/null; rm dir/gone; sync .
		` + w.UntilResumed() + `; cat mine; test ! -e late; grep -q frozen "$AWCP_MANIFEST"`)
	task.Says("paused")
	w.Prints(w.Src, harness.ListTree, before)
	w.Sh(w.Src, "echo owner | tee both mine late")
	edited := w.Sh(w.Src, harness.ListTree)
	w.Resume()
	if got := task.Succeeds(); got != before+"\npaused\nold\n" {
		t.Errorf("the task saw:\n%s\nthe source had:\n%s", got, before)
	}
	task.Says("the result is staged, with 4 changes")
	w.Prints(w.Src, harness.ListTree, edited)
	w.Prints(layerDir(w), "cat content/*", "task\ntask\ntask")

	if status := w.Start("apply", "last").Wait(); status != 1 {
		t.Errorf("exit status %d after a conflict", status)
	}
	w.Prints(w.Src, "cut -c-7 both mine late theirs new; ls dir", "<<<<<<<\nowner\n=======\ntask\n>>>>>>>\nowner\nowner\ntask\ntask")
	w.SnapshotIs(protocol.SnapshotApplied)
	harness.Must(t, harness.Absent(layerDir(w))())
}

func TestReviewApplyByPath(t *testing.T) {
	for _, transport := range []string{"mount", "sshfs", "archive"} {
		t.Run(transport, func(t *testing.T) {
			testenv.SoakUnless(t, transport != "mount")
			w := harness.NewWorld(t)
			w.Sh(w.Src, "mkdir sub; echo old | tee sub/a sub/ab gone")
			task := w.Delegate(w.StartExecutor().URL, `grep -q frozen "$AWCP_MANIFEST"; mkdir -pm 710 new/deep; rm gone
				echo task | tee sub/a sub/ab new/deep/x new/y "$(printf 'odd\377')"`, "--review", "--transport", transport)
			task.Succeeds()
			task.Says("the result is staged")
			w.Start("apply", "last", "sub/a", "nothing").Fails(`"nothing"`)
			w.Prints(w.Src, "echo *; cat sub/*", "gone sub\nold\nold")

			w.Sh(w.At("sub"), w.Binary+" apply last a ../new/deep/x ../odd\xff")
			w.Prints(w.Src, "cat sub/* odd* gone; find new; stat -c %a new/deep", "task\nold\ntask\nold\nnew\nnew/deep\nnew/deep/x\n710")
			w.SnapshotIs(protocol.SnapshotPending)

			w.Daemon.Kill()
			w.StartDaemon()
			w.Sh(w.Src, "echo owner > sub/a; rm new/deep/x")
			w.Start("apply", "last", "sub").Succeeds()
			w.Start("apply", "last", "new", "gone").Succeeds()
			w.Prints(w.Src, "cat sub/*; find new -type f; test ! -e gone", "owner\ntask\nnew/y")
			if conflicts := w.SnapshotIs(protocol.SnapshotApplied).Conflicts; conflicts != nil || w.ArchiveFiles() != nil {
				t.Errorf("conflicts %v, left behind %v", conflicts, w.ArchiveFiles())
			}
		})
	}
}

func TestReviewDiscardDropsTheRest(t *testing.T) {
	w := harness.NewWorld(t)
	w.Review("echo task | tee a b").Succeeds()
	w.Start("apply", "last", "a").Succeeds()
	w.Start("discard", "last").Succeeds()
	w.SnapshotIs(protocol.SnapshotDiscarded)
	w.Prints(w.Src, "ls", "a")
	harness.Must(t, harness.Absent(layerDir(w))())
}

func TestReviewOfNothingLeavesNothing(t *testing.T) {
	w := harness.NewWorld(t)
	w.Review("touch .env; rm .env").Succeeds()
	if lease := w.Ends(protocol.StateCompleted, ""); len(lease.Snapshots)+len(lease.Notices) > 0 {
		t.Errorf("snapshots %v, notices %v", lease.Snapshots, lease.Notices)
	}
	harness.Must(t, harness.Absent(layerDir(w))())
}

func TestReviewKeepsHiddenFilesOut(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "mkdir dir private; echo secret | tee .env dir/.env private/key; touch dir/file")
	task := w.Review("ls -A . dir > seen; ! rm -r dir; ! echo planted > .env; echo planted > .env.local", "--hide", "private")
	task.Succeeds()
	task.Says(`\.env\.local`)
	w.Prints(w.Home, "! grep -rx secret bases leases/*/layers", "")
	w.Start("apply", "last").Succeeds()
	w.Prints(w.Src, "cat .env dir/.env private/key seen; ls dir", "secret\nsecret\nsecret\n.:\ndir\nseen\n\ndir:\nfile")
}

func TestReviewGit(t *testing.T) {
	harness.NeedPrograms(t, "git")
	w := harness.NewWorld(t)
	// The filter tells of each file that git reads. Git compares whole seconds of the ctime.
	w.Sh(w.Src, `git init -q; echo one > file; touch -d yesterday file; git add .; git commit -qm first; sleep 1.1
		echo '* filter=tell' > .git/info/attributes`)
	task := w.Review(`git -c filter.tell.clean='echo was read >&2; cat' status --porcelain 2>&1; echo two > file; git commit -qam second`)
	if said := task.Succeeds(); said != "" {
		t.Errorf("the first git status: %s", said)
	}
	w.Prints(w.Src, "git log --format=%s", "first")
	w.Start("apply", "last").Succeeds()
	w.Prints(w.Src, "git fsck; git status --porcelain; git log --format=%s", "second\nfirst")
}

func TestReviewStagesAnyEnding(t *testing.T) {
	w := harness.NewWorld(t)
	w.Review("echo work > failed; exit 3").Fails("the result is staged")
	w.Ends(protocol.StateError, protocol.TaskFailed)
	w.Start("apply", "last").Succeeds()
	task := w.Review("echo work > cancelled; " + w.UntilResumed())
	task.Says("paused")
	w.Start("cancel", "last").Succeeds()
	task.Fails("the result is staged")
	w.Start("apply", "last").Succeeds()
	w.Prints(w.Src, "cat failed cancelled", "work\nwork")
}

func TestReviewShare(t *testing.T) {
	s := harness.NewWorld(t).ShareAndMount(harness.Sharing{ShareFlags: []string{"--review"}})
	s.Sh(s.Mnt, "echo early > a; sync a")
	s.Share.Kill()
	s.StartShare()
	s.Sh(s.Mnt, "echo late >> a")
	s.Share.Stop()
	s.Share.Says("the result is staged")
	harness.Must(t, harness.Absent(s.At("a"))())
	s.Start("apply", "last").Succeeds()
	harness.Must(t, harness.Holds(s.At("a"), "early\nlate\n")())
}

func TestReviewDaemonKilledMidLease(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	harness.Put(t, w.At("own"), "old")
	task := w.Delegate(w.StartExecutor().URL, "echo early > a; sync a; "+w.UntilResumed()+"; cat own >> a", "--review")
	task.Says("paused")
	w.Daemon.Kill()
	harness.Put(t, w.At("own"), "owner")
	w.Resume()
	w.Ends(protocol.StateCompleted, "")
	task.Succeeds()
	w.StartDaemon()
	w.Start("apply", "last").Succeeds()
	harness.Must(t, errors.Join(harness.Holds(w.At("a"), "early\nold")(), harness.Holds(w.At("own"), "owner")()))
}

func TestReviewDaemonKilledWhileStaging(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	// A file that is written to, and keeps its size, is compared with the base when the fork is staged.
	w.Sh(w.Src, "truncate -s 100M sparse")
	task := w.Review("echo work > a; printf x | dd of=sparse conv=notrunc status=none; sync a; " + w.UntilResumed())
	task.Says("paused")
	w.Resume()
	inBase := func(descriptor string) bool {
		target, _ := os.Readlink(descriptor)
		return strings.HasPrefix(target, filepath.Join(w.Home, "bases"))
	}
	w.Daemon.KillAt(func() error {
		// A record is in the file before its transaction has been committed.
		records, _ := os.ReadFile(filepath.Join(w.Home, "leases.db"))
		if !bytes.Contains(records, []byte(`"concluded"`)) || !slices.ContainsFunc(w.Daemon.ProcFiles("fd/*"), inBase) {
			return errors.New("staging has not begun")
		}
		return nil
	})
	task.Succeeds()
	w.StartDaemon()
	w.Start("apply", "last", "a").Succeeds()
	w.Prints(w.Src, "cat a", "work")
}

func TestReviewDaemonKilledInAPartialApply(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	w.Review("mkdir many; echo task > other; cd many; seq 300 | split -l 1").Succeeds()
	apply := w.Start("apply", "last", "many")
	w.Daemon.KillAt(harness.Exists(w.At("many")))
	apply.Succeeds()
	w.StartDaemon()
	w.Prints(w.Src, "ls -A; ls -A many | wc -l", "many\n300")
	w.SnapshotIs(protocol.SnapshotPending)
}

func TestReviewUnprivileged(t *testing.T) {
	harness.NeedRoot(t)
	w := harness.NewBareWorld(t)
	e := w.StartExecutor()
	token := strings.TrimSpace(w.Sh(w.Home, "cat executor.token"))
	harness.Must(t, os.Chown(w.Src, harness.Owner, harness.Owner))
	w.Become(harness.Owner)
	w.StartDaemon()
	w.Sh(w.Src, "touch unreadable; chmod 0 unreadable")
	w.Delegate(e.URL, "test -e unreadable; mkdir -p a/b; echo work > a/b/file; chmod 0 a/b/file a/b a", "--token", token, "--review").Succeeds()
	layer := layerDir(w)
	const look = "stat -c %a a a/b a/b/file; cat a/b/file"
	w.Start("apply", "last").Succeeds()
	w.User = nil
	w.Prints(w.Src, look, "0\n0\n0\nwork")
	harness.Must(t, harness.Absent(layer)())
}
