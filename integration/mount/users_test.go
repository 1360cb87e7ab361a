//go:build linux

package mount

import (
	"os"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// usersInEachPair runs a test against an unprivileged delegator. The kernel checks
// no permission for an executor that is root, so there every refusal is the delegator's.
func usersInEachPair(t *testing.T, test func(w *harness.World, executor uint32)) {
	harness.NeedRoot(t)
	harness.NeedPrograms(t, "git")
	for name, executor := range map[string]uint32{"root": 0, "unprivileged": harness.Nobody} {
		t.Run(name, func(t *testing.T) {
			if executor != 0 {
				harness.NeedUserMounts(t)
			}
			w := harness.NewBareWorld(t)
			harness.Must(t, os.Chown(w.Src, harness.Owner, harness.Owner))
			w.Become(harness.Owner)
			w.StartDaemon()
			test(w, executor)
		})
	}
}

// usersRoutes run a script in the lent directory as the executor's user, wait
// until the lease has ended with nothing to rescue, and return the script's output.
var usersRoutes = map[string]func(w *harness.World, executor uint32, script string) string{
	"mount": func(w *harness.World, executor uint32, script string) string {
		s := w.ShareOnly(harness.Sharing{})
		harness.Must(w.T, os.Chown(s.Ticket, int(executor), int(executor)))
		harness.Must(w.T, os.Chown(s.Mnt, int(executor), int(executor)))
		w.Become(executor)
		s.StartMount(harness.Sharing{})
		output := w.Sh(s.Mnt, script)
		s.Mount.Stop()
		w.Become(harness.Owner)
		return output
	},
	"delegate": func(w *harness.World, executor uint32, script string) string {
		w.Become(executor)
		e := w.StartExecutor()
		token := w.Sh(w.Home, "cat executor.token")
		w.Become(harness.Owner)
		w.Delegate(e.URL, script, "--token", token).Succeeds()
		return strings.TrimSpace(w.Status("last").Result.Summary)
	},
}

// A usersCase is three scripts: the owner's set-up, the task, and the owner's check.
type usersCase struct {
	// asRoot, if set, follows the set-up, to make what the delegator has no right to.
	before, asRoot   string
	task, taskSays   string
	after, afterSays string
}

// usersPrelude defines "denied", which succeeds if its command fails with EACCES.
const usersPrelude = `umask 022; export HOME=/nonexistent
denied() {
	if said=$(sh -ec "$1" 2>&1 </dev/null); then echo "allowed: $1"; return; fi
	case $said in *"Permission denied"*) ;; *) echo "$1: $said" ;; esac
}
`

func (c usersCase) run(t *testing.T) {
	for route, runTask := range usersRoutes {
		t.Run(route, func(t *testing.T) { c.runBy(t, runTask) })
	}
}

func (c usersCase) runBy(t *testing.T, runTask func(*harness.World, uint32, string) string) {
	usersInEachPair(t, func(w *harness.World, executor uint32) {
		w.Sh(w.Src, usersPrelude+c.before)
		w.User = nil
		w.Sh(w.Src, usersPrelude+c.asRoot)
		w.Become(harness.Owner)
		if got := runTask(w, executor, usersPrelude+c.task); got != c.taskSays {
			w.T.Errorf("the task says:\n%s\nwant:\n%s", got, c.taskSays)
		}
		if got := w.Sh(w.Src, usersPrelude+c.after); got != c.afterSays {
			w.T.Errorf("the source has:\n%s\nwant:\n%s", got, c.afterSays)
		}
	})
}

func TestUsersGitTrustsTheRepository(t *testing.T) {
	usersCase{
		before: "git init -q; echo one > file; git add .; git commit -qm first",
		task: `git status --porcelain; echo two > file; git commit -qam second; git gc -q
			git init -q inner; git -C inner status --porcelain; find . ! -uid $(id -u); rm -rf inner`,
		after:     "git fsck; git status --porcelain; git log --format=%s; find . ! -uid $(id -u)",
		afterSays: "second\nfirst",
	}.run(t)
}

func TestUsersFirstStatusLeavesTheIndexAlone(t *testing.T) {
	usersCase{
		before: `git init -q; seq 30 | split -l 1; touch -d yesterday x*; git add .; git commit -qm first
			stat -c '%i %y %z' .git/index > .git/stamp`,
		task:  "git diff-files --name-only; git status --porcelain",
		after: "stat -c '%i %y %z' .git/index | diff .git/stamp -",
	}.runBy(t, usersRoutes["delegate"])
}

func TestUsersWriteThroughADescriptor(t *testing.T) {
	usersCase{
		// Each sync makes the source open the file anew, after it has lost its permissions.
		task: `for mask in 222 577 777; do
				(umask $mask; exec 3> made$mask; printf one >&3; sync .; printf two >&3; sync .)
			done
			exec 3> later; printf one >&3; chmod 444 later; sync .; printf two >&3
			exec 4> unlinked; chmod 0 unlinked; rm unlinked; printf one >&4; sync .`,
		after:     "stat -c '%n %a' *; chmod u+r *; cat *",
		afterSays: "later 444\nmade222 444\nmade577 200\nmade777 0\n" + strings.Repeat("onetwo", 4),
	}.run(t)
}

func TestUsersReadOnlyDirectoriesAreCopied(t *testing.T) {
	usersCase{
		before:    "mkdir -p tree/inner; echo text > tree/inner/file; chmod -R a-w tree",
		task:      "cp -a tree copy; cp -a tree doomed; chmod -R u+w doomed; rm -r doomed",
		after:     "diff -r tree copy; ls; stat -c %a copy copy/inner copy/inner/file",
		afterSays: "copy\ntree\n555\n555\n444",
	}.run(t)
}

// The mount shows these files as the task's own, so only the source can refuse.
func TestUsersForeignFilesAreRefusedAtOnce(t *testing.T) {
	usersCase{
		asRoot: `mkdir closed fixed; echo secret > closed/file; echo kept > fixed/file; echo secret > secret; echo kept > kept
			chmod 700 closed; chmod 600 secret`,
		task: `echo before > mine
			denied 'cat secret'; denied 'ls closed'; denied 'cat closed/file'; denied 'touch closed/new'
			denied 'echo more | tee -a kept'; denied 'echo other > kept'; denied 'truncate -s 1 kept'
			denied 'touch fixed/new'; denied 'mkdir fixed/new'; denied 'ln -s x fixed/new'; denied 'ln mine fixed/new'
			denied 'rm fixed/file'; denied 'mv fixed/file moved'; denied 'mv mine fixed/file'
			echo after >> mine; sync mine; cat kept fixed/file`,
		taskSays:  "kept\nkept",
		after:     "echo * fixed/*; cat mine kept fixed/file",
		afterSays: "closed fixed kept mine secret fixed/file\nbefore\nafter\nkept\nkept",
	}.run(t)
}

func TestUsersOwnClosedFilesAreRefusedAtOnce(t *testing.T) {
	usersCase{
		before: "mkdir closed fixed; echo kept > fixed/file; touch closed/file; echo secret > secret; chmod 0 closed secret; chmod 555 fixed",
		task: `echo before > mine
			denied 'cat secret'; denied 'ls closed'; denied 'touch fixed/new'; denied 'rm fixed/file'; denied 'mv mine fixed/file'
			chmod 700 closed secret fixed; ls closed; cat secret; mv mine fixed/; echo after >> fixed/mine`,
		taskSays:  "file\nsecret",
		after:     "cat fixed/*",
		afterSays: "kept\nbefore\nafter",
	}.run(t)
}
