//go:build linux

package journal

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

func TestJournalUndoesRemovingEverything(t *testing.T) {
	for _, home := range []string{"beside", "tmpfs"} {
		t.Run(home, func(t *testing.T) {
			w := harness.NewBareWorld(t)
			if home == "tmpfs" {
				harness.NeedRoot(t)
				harness.Must(t, unix.Mount("none", w.Mkdir("home"), "tmpfs", 0, "mode=700"))
				w.AtEnd(func() { _ = unix.Unmount(w.Home, unix.MNT_DETACH) })
			}
			w.StartDaemon()
			w.Sh(w.Src, variedTree)
			before := harness.Portray(t, w.Src)
			w.Task("rm -rf ./*").Succeeds()
			w.Prints(w.Src, "ls -A", "")
			after := harness.Portray(t, w.Src)
			w.Undoes(before)
			w.Undoes(before)
			w.Undoes(after, "--to", "before-undo-1")
			w.Undoes(before)
			w.Prints(w.Src, "stat -c %h tool large one", "1\n1\n2")
		})
	}
}

func TestJournalOnEveryTransport(t *testing.T) {
	for _, transport := range []string{"mount", "sshfs", "archive"} {
		for _, review := range []string{"--review=false", "--review"} {
			t.Run(transport+review, func(t *testing.T) {
				testenv.SoakUnless(t, transport == "mount" || review == "--review=false")
				w := harness.NewWorld(t)
				w.Sh(w.Src, variedTree)
				before, replayed := harness.Portray(t, w.Src), copySource(w, "replayed")
				w.Delegate(w.StartExecutor().URL, variedTask, "--transport", transport, review).Succeeds()
				if review == "--review" {
					w.Shows(w.Src, before, "before apply")
					w.Start("apply", "last").Succeeds()
				}
				after := harness.Portray(t, w.Src)
				w.Start("log", "last").Says(`remove +large`)
				w.Start("diff", "last").Says(`\n\+more\n`)
				w.Start("replay", exportBundle(w), replayed).Succeeds()
				harness.Must(t, harness.SameTrees(copySource(w, "final"), replayed))
				w.Undoes(before)
				w.Undoes(after, "--to", "before-undo-1")
				w.Start("log", "last", "--verify").Succeeds()
			})
		}
	}
}

func TestJournalUndoByPath(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "mkdir -p sub gone/deep; echo old | tee sub/a sub/ab top gone/deep/x gone/y")
	before := harness.Portray(t, w.Src)
	w.Task("echo task | tee sub/a sub/ab top sub/new; rm -r gone").Succeeds()
	w.Start("undo", "last", "top", "nothing").Fails(`"nothing"`)
	w.Sh(w.At("sub"), w.Binary+" undo last a")
	w.Prints(w.Src, "cat sub/* top", "old\ntask\ntask\ntask")
	w.Start("undo", "last", "sub/", w.At("gone/deep/x")).Succeeds()
	w.Prints(w.Src, "cat sub/* top; find gone -type f", "old\nold\ntask\ngone/deep/x")
	w.Undoes(before)
}

func TestJournalUnprivileged(t *testing.T) {
	harness.NeedRoot(t)
	w := harness.NewBareWorld(t)
	executor := w.StartExecutor()
	token := w.Sh(w.Home, "cat executor.token")
	harness.Must(t, os.Chown(w.Src, harness.Owner, harness.Owner))
	w.Become(harness.Owner)
	w.StartDaemon()
	w.Sh(w.Src, `mkdir -p ro/in shut/in stays; echo old | tee ro/in/file shut/in/file stays/file edited secret
		chmod 444 ro/in/file stays/file edited; chmod 555 ro/in ro stays; chmod 0 secret shut/in/file shut/in shut`)
	before := harness.Portray(t, w.Src)
	w.Delegate(executor.URL, `chmod 700 shut shut/in ro ro/in stays edited; rm -rf shut ro secret; echo task >> edited; mv stays/file stays/moved
		mkdir -p made/in; echo task > made/in/file; chmod 0 made/in/file made/in made edited stays`, "--token", token).Succeeds()
	after := harness.Portray(t, w.Src)
	w.Undoes(before)
	w.Undoes(after, "--to", "end")
	w.Undoes(before)
}

func TestJournalLeasesAreUndoneNewestFirst(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, variedTree)
	before := harness.Portray(t, w.Src)
	w.Task(variedTask).Succeeds()
	first, between := w.Status("last").ID, harness.Portray(t, w.Src)
	w.Task("echo second >> text; rm -r new tool; mv moved again; echo second > large; echo second > .tmp; mv .tmp nothing").Succeeds()
	w.Undoes(between)
	w.Start("undo", first).Succeeds()
	w.Shows(w.Src, before, "after both undos")
}

func TestJournalWritesToAnUnlinkedFile(t *testing.T) {
	for _, transport := range []string{"mount", "sshfs"} {
		t.Run(transport, func(t *testing.T) {
			w := harness.NewWorld(t)
			w.Sh(w.Src, "seq 300000 > large; echo old | tee small replaced linked; ln linked other")
			before := harness.Portray(t, w.Src)
			w.Delegate(w.StartExecutor().URL, `exec 3<> large 4<> small 5<> replaced 6<> linked; rm large small linked; echo new > new; mv new replaced
				for fd in 3 4 5 6; do echo scribble >&$fd; done; sync .`, "--transport", transport).Succeeds()
			w.Undoes(before)
		})
	}
}

func TestJournalUndoesACommit(t *testing.T) {
	harness.NeedPrograms(t, "git")
	w := harness.NewWorld(t)
	w.Sh(w.Src, "git init -q --template=; echo one | tee file own; git add .; git commit -qm first")
	before := harness.Portray(t, w.Src)
	const commit = "echo two > file; echo new > new; git add .; git commit -qm second"
	w.Task(commit).Succeeds()
	if patch := w.Start("diff", "last").Succeeds(); strings.Contains(patch, "a/.git/") || !strings.Contains(patch, "+two") {
		t.Errorf("the patch is:\n%s", patch)
	}
	w.Undoes(before)

	// An editor refreshes the index all the time.
	w.Task(commit).Succeeds()
	w.Sh(w.Src, "touch -d 2001-01-01 own; git status")
	w.Start("undo", "last").Succeeds()
	w.Prints(w.Src, "git fsck 2>&1; git status --porcelain; git log --format=%s", "first")

	w.Task("git checkout -qb side; " + commit).Succeeds()
	w.Sh(w.Src, "echo owner > own; git commit -qam third")
	w.Start("undo", "last").Wait()
	w.Prints(w.Src, "git fsck --no-dangling 2>&1; git log --format=%s; cat file own; git show HEAD:new", "third\nsecond\nfirst\none\nowner\nnew")
}

func TestJournalLeasesShareALargeFile(t *testing.T) {
	for name, second := range map[string]string{
		"edit": "echo second >> large", "remove": "rm large", "replace": "echo second > new; mv new large", "empty": ": > large",
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorld(t)
			w.Sh(w.Src, "seq 700000 > large")
			before := harness.Portray(t, w.Src)
			w.Task("echo first | dd of=large conv=notrunc").Succeeds()
			first, between := w.Status("last").ID, harness.Portray(t, w.Src)
			w.Task(second).Succeeds()
			w.Undoes(between)
			w.Start("undo", first).Succeeds()
			w.Shows(w.Src, before, "after both undos")
		})
	}
}

func TestJournalDryRunSaysWhatTheUndoDoes(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, variedTree)
	w.Task(variedTask).Succeeds()
	w.Sh(w.Src, "echo mine >> text; echo mine > new/mine")
	w.Sh(w.Dir, "mv src moved")
	before, chain := harness.Portray(t, w.Path("moved")), sizeOf(chainFile(w))
	undo := func(flags ...string) string {
		p := w.Start(append([]string{"undo", "last", "--in", "moved", "--keep-both"}, flags...)...)
		if p.Wait() != 1 {
			t.Errorf("want status 1 of %v", p)
		}
		return p.Stdout.String()
	}
	foretold := undo("--dry-run")
	w.Shows(w.Path("moved"), before, "after a dry run")
	if sizeOf(chainFile(w)) != chain || w.Status("last").Environment.First().Source != w.Src {
		t.Error("the dry run has been recorded")
	}
	done, _, _ := strings.Cut(undo(), "To undo this")
	want := strings.NewReplacer("Undone", "Would undo", "Left", "Would leave", "version is", "version would be").Replace(done)
	if foretold != want || strings.Contains(done, "--keep-both") || !strings.HasPrefix(done, "Undone in "+w.Path("moved")+": ") {
		t.Errorf("the dry run said\n%s\nand the undo\n%s", foretold, done)
	}
}
