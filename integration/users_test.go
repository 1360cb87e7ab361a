//go:build linux

package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/awcp-mount/awcp-mount/internal/testenv"
)

// The executor is "nobody", since fusermount3 serves only a user who has an account.
const usersDelegator, usersExecutor = 4101, 65534

// usersInEachPair runs a test against an unprivileged delegator. The kernel checks
// no permission for an executor that is root, so there every refusal is the delegator's.
func usersInEachPair(t *testing.T, test func(w *world, executor uint32)) {
	needRoot(t)
	needPrograms(t, "git")
	for name, executor := range map[string]uint32{"root": 0, "unprivileged": usersExecutor} {
		t.Run(name, func(t *testing.T) {
			if executor != 0 {
				needPrograms(t, "fusermount3")
				if info, err := os.Stat("/dev/fuse"); err != nil || info.Mode().Perm() != 0o666 {
					testenv.Skip(t, "/dev/fuse is not open to all users")
				}
			}
			w := newBareWorld(t)
			must(t, os.Chown(w.src, usersDelegator, usersDelegator))
			usersBecome(w, usersDelegator)
			w.startDaemon()
			test(w, executor)
		})
	}
}

// usersBecome has later processes run as that user, with a home of its own.
func usersBecome(w *world, id uint32) {
	w.user, w.home = &syscall.Credential{Uid: id, Gid: id}, w.mkdir(fmt.Sprint("home", id))
	must(w.t, os.Chown(w.home, int(id), int(id)))
	must(w.t, os.Chmod(w.home, 0o700))
}

// usersRoutes run a script in the lent directory as the executor's user, wait
// until the lease has ended with nothing to rescue, and return the script's output.
var usersRoutes = map[string]func(w *world, executor uint32, script string) string{
	"mount": func(w *world, executor uint32, script string) string {
		s := w.shareOnly(sharing{})
		must(w.t, os.Chown(s.ticket, int(executor), int(executor)))
		must(w.t, os.Chown(s.mnt, int(executor), int(executor)))
		usersBecome(w, executor)
		s.startMount(sharing{})
		output := w.sh(s.mnt, script)
		s.mount.stop()
		usersBecome(w, usersDelegator)
		return output
	},
	"delegate": func(w *world, executor uint32, script string) string {
		usersBecome(w, executor)
		e := w.startExecutor()
		token := w.sh(w.home, "cat executor.token")
		usersBecome(w, usersDelegator)
		w.delegate(e.url, script, "--token", token).succeeds()
		return strings.TrimSpace(w.status("last").Result.Summary)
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

func (c usersCase) runBy(t *testing.T, runTask func(*world, uint32, string) string) {
	usersInEachPair(t, func(w *world, executor uint32) {
		w.sh(w.src, usersPrelude+c.before)
		w.user = nil
		w.sh(w.src, usersPrelude+c.asRoot)
		usersBecome(w, usersDelegator)
		if got := runTask(w, executor, usersPrelude+c.task); got != c.taskSays {
			w.t.Errorf("the task says:\n%s\nwant:\n%s", got, c.taskSays)
		}
		if got := w.sh(w.src, usersPrelude+c.after); got != c.afterSays {
			w.t.Errorf("the source has:\n%s\nwant:\n%s", got, c.afterSays)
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
