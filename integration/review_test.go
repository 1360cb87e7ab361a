//go:build linux

package integration

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func (w *world) review(script string, flags ...string) *process {
	w.t.Helper()
	return w.start(append(append([]string{"run", "--review", w.src}, flags...), "--", "sh", "-ec", script)...)
}

// reviewCopy returns the last lease's copy of the source.
func (w *world) reviewCopy() string {
	return filepath.Join(w.home, "leases", w.status("last").ID, "review", "workspace")
}

func (w *world) prints(dir, script, want string) {
	w.t.Helper()
	if got := w.sh(dir, script); got != want {
		w.t.Fatalf("%s printed:\n%s\nwant:\n%s", script, got, want)
	}
}

func TestReviewLeavesTheSourceUntilApply(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, `mkdir -m 750 dir; for f in both mine theirs dir/gone; do echo old > $f; done; ln -s both link; touch -hd @1000000000.123456789 *`)
	before := w.sh(w.src, archiveListing)
	task := w.review(archiveListing + `; echo task | tee both theirs new >/dev/null; rm dir/gone; sync .
		` + w.archivePause() + `; cat mine; test ! -e late; grep -q frozen "$AWCP_MANIFEST"`)
	task.says("paused")
	w.prints(w.src, archiveListing, before)
	w.sh(w.src, "echo owner | tee both mine late")
	edited := w.sh(w.src, archiveListing)
	w.archiveResume()
	if got := task.succeeds(); got != before+"\npaused\nold\n" {
		t.Errorf("the task saw:\n%s\nthe source had:\n%s", got, before)
	}
	task.says("the result is staged, with 4 changes")
	w.prints(w.src, archiveListing, edited)
	must(t, holds(filepath.Join(w.reviewCopy(), "new"), "task\n")())

	w.start("apply", "last").succeeds()
	w.prints(w.src, "cat both mine late both.awcp-conflict-* theirs new; ls dir", "owner\nowner\nowner\ntask\ntask\ntask")
	w.snapshotIs(protocol.SnapshotApplied)
	must(t, absent(w.reviewCopy())())
}

func TestReviewApplyByPath(t *testing.T) {
	for _, transport := range []string{"mount", "sshfs", "archive"} {
		t.Run(transport, func(t *testing.T) {
			w := newWorld(t)
			w.sh(w.src, "mkdir sub; echo old | tee sub/a sub/ab gone")
			task := w.delegate(w.startExecutor().url, `grep -q frozen "$AWCP_MANIFEST"; mkdir -pm 710 new/deep; rm gone
				echo task | tee sub/a sub/ab new/deep/x new/y "$(printf 'odd\377')"`, "--review", "--transport", transport)
			task.succeeds()
			task.says("the result is staged")
			w.start("apply", "last", "sub/a", "nothing").fails(`"nothing"`)
			w.prints(w.src, "echo *; cat sub/*", "gone sub\nold\nold")

			w.sh(w.at("sub"), w.binary+" apply last a ../new/deep/x ../odd\xff")
			w.prints(w.src, "cat sub/* odd* gone; find new; stat -c %a new/deep", "task\nold\ntask\nold\nnew\nnew/deep\nnew/deep/x\n710")
			w.snapshotIs(protocol.SnapshotPending)

			w.daemon.kill()
			w.startDaemon()
			w.sh(w.src, "echo owner > sub/a; rm new/deep/x")
			w.start("apply", "last", "sub").succeeds()
			w.start("apply", "last", "new", "gone").succeeds()
			w.prints(w.src, "cat sub/*; find new -type f; test ! -e gone", "owner\ntask\nnew/y")
			if conflicts := w.snapshotIs(protocol.SnapshotApplied).Conflicts; conflicts != nil || w.archiveFiles() != nil {
				t.Errorf("conflicts %v, left behind %v", conflicts, w.archiveFiles())
			}
		})
	}
}

func TestReviewDiscardDropsTheRest(t *testing.T) {
	w := newWorld(t)
	w.review("echo task | tee a b").succeeds()
	w.start("apply", "last", "a").succeeds()
	w.start("discard", "last").succeeds()
	w.snapshotIs(protocol.SnapshotDiscarded)
	w.prints(w.src, "ls", "a")
	must(t, absent(w.reviewCopy())())
}

func TestReviewOfNothingLeavesNothing(t *testing.T) {
	w := newWorld(t)
	w.review("touch .env; rm .env").succeeds()
	if lease := w.ends(protocol.StateCompleted, ""); len(lease.Snapshots)+len(lease.Notices) > 0 {
		t.Errorf("snapshots %v, notices %v", lease.Snapshots, lease.Notices)
	}
	must(t, absent(w.reviewCopy())())
}

func TestReviewKeepsHiddenFilesOut(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "mkdir dir private; echo secret | tee .env dir/.env private/key; touch dir/file")
	task := w.review("rm -r dir; echo planted > .env.local", "--hide", "private")
	task.succeeds()
	task.says(`\.env\.local`)
	w.prints(w.reviewCopy(), "ls -A", ".env.local")
	w.start("apply", "last").succeeds()
	w.prints(w.src, "cat .env dir/.env private/key; ls dir", "secret\nsecret\nsecret")
}

func TestReviewGit(t *testing.T) {
	needPrograms(t, "git")
	w := newWorld(t)
	// The filter tells of each file that git reads. Git compares whole seconds of the ctime.
	w.sh(w.src, `git init -q; echo one > file; touch -d yesterday file; git add .; git commit -qm first; sleep 1.1
		echo '* filter=tell' > .git/info/attributes`)
	task := w.review(`git -c filter.tell.clean='echo was read >&2; cat' status --porcelain 2>&1; echo two > file; git commit -qam second`)
	if said := task.succeeds(); said != "" {
		t.Errorf("the first git status: %s", said)
	}
	w.prints(w.src, "git log --format=%s", "first")
	w.start("apply", "last").succeeds()
	w.prints(w.src, "git fsck; git status --porcelain; git log --format=%s", "second\nfirst")
}

func TestReviewStagesAnyEnding(t *testing.T) {
	w := newWorld(t)
	w.review("echo work > failed; exit 3").fails("the result is staged")
	w.ends(protocol.StateError, protocol.TaskFailed)
	w.start("apply", "last").succeeds()
	task := w.review("echo work > cancelled; " + w.archivePause())
	task.says("paused")
	w.start("cancel", "last").succeeds()
	task.fails("the result is staged")
	w.start("apply", "last").succeeds()
	w.prints(w.src, "cat failed cancelled", "work\nwork")
}

func TestReviewShare(t *testing.T) {
	s := newWorld(t).shareAndMount(sharing{shareFlags: []string{"--review"}})
	s.sh(s.mnt, "echo early > a; sync a")
	s.share.kill()
	s.startShare()
	s.sh(s.mnt, "echo late >> a")
	s.share.stop()
	s.share.says("the result is staged")
	must(t, absent(s.at("a"))())
	s.start("apply", "last").succeeds()
	must(t, holds(s.at("a"), "early\nlate\n")())
}

func TestReviewDaemonKilledMidLease(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("own"), "old")
	task := w.delegate(w.startExecutor().url, "echo early > a; sync a; "+w.archivePause()+"; cat own >> a", "--review")
	task.says("paused")
	w.daemon.kill()
	put(t, w.at("own"), "owner")
	w.archiveResume()
	w.ends(protocol.StateCompleted, "")
	task.succeeds()
	w.startDaemon()
	w.start("apply", "last").succeeds()
	must(t, errors.Join(holds(w.at("a"), "early\nold")(), holds(w.at("own"), "owner")()))
}

func TestReviewDaemonKilledWhileStaging(t *testing.T) {
	w := newWorld(t)
	task := w.review("echo work > a; truncate -s 100M sparse")
	w.daemon.killAt(func() error {
		if w.archiveFiles() == nil {
			return errors.New("packing has not begun")
		}
		return nil
	})
	task.succeeds()
	w.startDaemon()
	w.start("apply", "last", "a").succeeds()
	w.prints(w.src, "cat *", "work")
}

func TestReviewDaemonKilledInAPartialApply(t *testing.T) {
	w := newWorld(t)
	w.review("mkdir many; echo task > other; cd many; seq 300 | split -l 1").succeeds()
	apply := w.start("apply", "last", "many")
	w.daemon.killAt(exists(w.at("many")))
	apply.succeeds()
	w.startDaemon()
	w.prints(w.src, "ls -A; ls -A many | wc -l", "many\n300")
	w.snapshotIs(protocol.SnapshotPending)
}

func TestReviewOutlastsAFailureToPack(t *testing.T) {
	w := newWorld(t)
	task := w.review("echo work > a; " + w.archivePause())
	task.says("paused")
	obstacle := filepath.Join(w.reviewCopy(), "..", "..", "snapshot.zip")
	must(t, os.Mkdir(obstacle, 0o700))
	w.archiveResume()
	task.fails("could not be staged", "apply")
	w.start("apply", "last").fails("could not be staged")
	must(t, os.Remove(obstacle))
	w.start("apply", "last").succeeds()
	must(t, holds(w.at("a"), "work\n")())
}

func TestReviewUnprivileged(t *testing.T) {
	needRoot(t)
	w := newBareWorld(t)
	e := w.startExecutor()
	token := strings.TrimSpace(w.sh(w.home, "cat executor.token"))
	must(t, os.Chown(w.src, usersDelegator, usersDelegator))
	usersBecome(w, usersDelegator)
	w.startDaemon()
	w.sh(w.src, "touch unreadable; chmod 0 unreadable")
	w.delegate(e.url, "true", "--token", token, "--review").fails("unreadable", "--hide")

	w.delegate(e.url, "mkdir -p a/b; echo work > a/b/file; chmod 0 a/b/file a/b a", "--token", token, "--review", "--hide", "unreadable").succeeds()
	copied, delegator := w.reviewCopy(), w.user
	const look = "stat -c %a a a/b a/b/file; cat a/b/file"
	w.user = nil
	w.prints(copied, look, "0\n0\n0\nwork")
	w.user = delegator
	w.start("apply", "last").succeeds()
	w.user = nil
	w.prints(w.src, look, "0\n0\n0\nwork")
	must(t, absent(copied)())
}
