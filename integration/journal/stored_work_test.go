//go:build linux

package journal

import (
	"errors"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// The first fixture has none of these kinds of work.
func TestStoredWorkOfEachKindCanBeUsed(t *testing.T) {
	t.Parallel()
	for _, fixture := range storedFixtures(t)[1:] {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			h := inherit(t, fixture)
			h.knowsPeers()
			h.triesFollowUp()
			h.usesEachKind()
		})
		t.Run(filepath.Base(fixture)+" from a backup", func(t *testing.T) {
			testenv.Soak(t)
			inherit(t, fixture, `"birth":\d+`, `"birth":1`, `"inodes":\[\d+`, `"inodes":[1`).usesEachKind()
		})
	}
}

func (h heir) usesEachKind() {
	h.appliesFork()
	h.undoesSubfolder()
	h.releasesHeld()
	h.redoesByName()
	h.choosesAttempt()
	h.appliesRounds()
}

// afterWith returns a folder that has what every task of a fixture did, and then what script does.
func (h heir) afterWith(script string) string {
	h.T.Helper()
	h.Sh(h.Dir, "rm -rf want; cp -a after want; cd want; "+script)
	return "want"
}

// checkedOut compares the files of a repository's folder with those of want, and the subjects of its commits with log.
func (h heir) checkedOut(folder, want, log string) {
	h.T.Helper()
	h.Sh(h.Dir, "rm -rf files; cp -a "+folder+" files; rm -rf files/.git")
	harness.Must(h.T, harness.SameTrees(h.Path(want), h.Path("files")))
	h.Prints(h.Path(folder), "git fsck --no-dangling; git diff HEAD; git diff --cached; git log --format=%s", log)
}

// noted checks a file's extended attribute, if this filesystem has any.
func (h heir) noted(name, want string) {
	h.T.Helper()
	value := make([]byte, 64)
	size, err := unix.Getxattr(h.Path(name), "user.note", value)
	if errors.Is(err, unix.ENOTSUP) {
		h.T.Log("this filesystem has no extended attributes")
	} else if err != nil || string(value[:size]) != want {
		h.T.Errorf("the attribute of %s is %q (%v), want %q", name, value[:max(size, 0)], err, want)
	}
}

func (h heir) workIs(project string, want protocol.Work) {
	h.T.Helper()
	if work := h.Status(h.id(project)).Work; work != want {
		h.T.Errorf("the work of %s is %q, want %q", project, work, want)
	}
}

// appliesFork has the owner edit a file that the task changed too, since to merge those takes the stored base.
func (h heir) appliesFork() {
	const edit = "sed -i '1i first' edited"
	h.Sh(h.Path("fork"), edit+"; git commit -qam Mine")
	h.Sh(h.Path("fork.before"), edit)
	h.Start("apply", h.id("fork")).Succeeds()
	h.checkedOut("fork", h.afterWith(edit+"; echo loose > loose; chmod 644 loose"), "Second\nMine\nFirst")
	h.noted("fork/dir/inner", "task")
	h.Start("undo", h.id("fork")).Succeeds()
	h.checkedOut("fork", "fork.before", "Mine\nFirst")
	h.noted("fork/dir/inner", "owner")
}

func (h heir) undoesSubfolder() {
	h.checkedOut("outer/subfolder", "after", "Second\nFirst")
	h.Start("undo", h.id("subfolder")).Succeeds()
	h.checkedOut("outer/subfolder", "subfolder.before", "First")
}

func (h heir) releasesHeld() {
	h.workIs("held", protocol.WorkHeld)
	harness.Must(h.T, harness.SameTrees(h.Path("after"), h.Path("held")))
	h.applies(h.id("held"), "held", h.afterWith("echo 'echo hello' > .envrc; chmod 644 .envrc"))
	h.undoes(h.id("held"), "held")
}

func (h heir) redoesByName() {
	h.workIs("undone", protocol.WorkUndone)
	h.StartIn("undone", "undo", "regret", "--to", "end").Succeeds()
	harness.Must(h.T, harness.SameTrees(h.Path("after"), h.Path("undone")))
	h.undoes(h.id("undone"), "undone")
}

// triesFollowUp reads, through a new fork, one file that is in the stored base alone and one that is in the layer.
func (h heir) triesFollowUp() {
	if seen := h.StartIn("attempts", "shell", "fix-2", "--", "cat", "dir/inner", "attempt").Succeeds(); seen != "dir/inner\n2\nagain\n" {
		h.T.Errorf("a shell in the follow-up reads %q", seen)
	}
}

// choosesAttempt finds two attempts, of which the second has a follow-up.
func (h heir) choosesAttempt() {
	compare := h.StartIn("attempts", "compare", "fix")
	compare.Succeeds()
	compare.Says(`fix-1 .* staged +passed (?s:.*)fix-2 .* staged (?s:.*)-1\n\+2\n\+again\n`)
	h.Start("apply", h.id("continued")).Fails(h.id("follow-up")[:12])
	h.applies(h.id("follow-up"), "attempts", h.afterWith(`printf '2\nagain\n' > attempt; chmod 644 attempt`))
	h.workIs("continued", protocol.WorkSuperseded)
	h.undoes(h.id("follow-up"), "attempts")
	h.applies(h.id("rival"), "attempts", h.afterWith("echo 1 > attempt; chmod 644 attempt"))
	h.undoes(h.id("rival"), "attempts")
}

func (h heir) appliesRounds() {
	if rounds := h.Status(h.id("rounds")).Rounds; len(rounds) != 2 {
		h.T.Errorf("want two rounds, have %+v", rounds)
	}
	h.applies(h.id("rounds"), "rounds", h.afterWith(`printf '1\n2\n' > round; chmod 644 round`))
	h.undoes(h.id("rounds"), "rounds")
}

// knowsPeers also has the list written anew, which must keep those that were there.
func (h heir) knowsPeers() {
	h.Start("peer", "add", "other", "ssh://127.0.0.1:2201").Succeeds()
	h.Start("peer", "remove", "other").Succeeds()
	h.stillSays("peers.json", h.Start("peer", "list", "--json").Succeeds())
}
