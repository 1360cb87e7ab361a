//go:build linux

package integration

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestJournalUndoesRemovingEverything(t *testing.T) {
	for _, home := range []string{"beside", "tmpfs"} {
		t.Run(home, func(t *testing.T) {
			w := newBareWorld(t)
			if home == "tmpfs" {
				needRoot(t)
				must(t, unix.Mount("none", w.mkdir("home"), "tmpfs", 0, "mode=700"))
				w.atEnd(func() { _ = unix.Unmount(w.home, unix.MNT_DETACH) })
			}
			w.startDaemon()
			w.sh(w.src, variedTree)
			before := portray(t, w.src)
			w.task("rm -rf ./*").succeeds()
			w.prints(w.src, "ls -A", "")
			after := portray(t, w.src)
			w.undoes(before)
			w.undoes(before)
			w.undoes(after, "--to", "before-undo-1")
			w.undoes(before)
			w.prints(w.src, "stat -c %h tool large one", "1\n1\n2")
		})
	}
}

func TestJournalOnEveryTransport(t *testing.T) {
	for _, transport := range []string{"mount", "sshfs", "archive"} {
		for _, review := range []string{"--review=false", "--review"} {
			t.Run(transport+review, func(t *testing.T) {
				w := newWorld(t)
				w.sh(w.src, variedTree)
				before, replayed := portray(t, w.src), w.copySource("replayed")
				w.delegate(w.startExecutor().url, variedTask, "--transport", transport, review).succeeds()
				if review == "--review" {
					w.shows(w.src, before, "before apply")
					w.start("apply", "last").succeeds()
				}
				after := portray(t, w.src)
				w.start("log", "last").says(`remove +large`)
				w.start("diff", "last").says(`\n\+more\n`)
				w.start("replay", w.bundle(), replayed).succeeds()
				must(t, sameTrees(w.copySource("final"), replayed))
				w.undoes(before)
				w.undoes(after, "--to", "before-undo-1")
				w.start("log", "last", "--verify").succeeds()
			})
		}
	}
}

func TestJournalUndoByPath(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "mkdir -p sub gone/deep; echo old | tee sub/a sub/ab top gone/deep/x gone/y")
	before := portray(t, w.src)
	w.task("echo task | tee sub/a sub/ab top sub/new; rm -r gone").succeeds()
	w.start("undo", "last", "top", "nothing").fails(`"nothing"`)
	w.sh(w.at("sub"), w.binary+" undo last a")
	w.prints(w.src, "cat sub/* top", "old\ntask\ntask\ntask")
	w.start("undo", "last", "sub/", w.at("gone/deep/x")).succeeds()
	w.prints(w.src, "cat sub/* top; find gone -type f", "old\nold\ntask\ngone/deep/x")
	w.undoes(before)
}

func TestJournalUnprivileged(t *testing.T) {
	needRoot(t)
	w := newBareWorld(t)
	executor := w.startExecutor()
	token := w.sh(w.home, "cat executor.token")
	must(t, os.Chown(w.src, usersDelegator, usersDelegator))
	usersBecome(w, usersDelegator)
	w.startDaemon()
	w.sh(w.src, `mkdir -p ro/in shut/in stays; echo old | tee ro/in/file shut/in/file stays/file edited secret
		chmod 444 ro/in/file stays/file edited; chmod 555 ro/in ro stays; chmod 0 secret shut/in/file shut/in shut`)
	before := portray(t, w.src)
	w.delegate(executor.url, `chmod 700 shut shut/in ro ro/in stays edited; rm -rf shut ro secret; echo task >> edited; mv stays/file stays/moved
		mkdir -p made/in; echo task > made/in/file; chmod 0 made/in/file made/in made edited stays`, "--token", token).succeeds()
	after := portray(t, w.src)
	w.undoes(before)
	w.undoes(after, "--to", "end")
	w.undoes(before)
}

func TestJournalLeasesAreUndoneNewestFirst(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, variedTree)
	before := portray(t, w.src)
	w.task(variedTask).succeeds()
	first, between := w.status("last").ID, portray(t, w.src)
	w.task("echo second >> text; rm -r new tool; mv moved again; echo second > large; echo second > .tmp; mv .tmp nothing").succeeds()
	w.undoes(between)
	w.start("undo", first).succeeds()
	w.shows(w.src, before, "after both undos")
}

func TestJournalWritesToAnUnlinkedFile(t *testing.T) {
	for _, transport := range []string{"mount", "sshfs"} {
		t.Run(transport, func(t *testing.T) {
			w := newWorld(t)
			w.sh(w.src, "seq 300000 > large; echo old | tee small replaced linked; ln linked other")
			before := portray(t, w.src)
			w.delegate(w.startExecutor().url, `exec 3<> large 4<> small 5<> replaced 6<> linked; rm large small linked; echo new > new; mv new replaced
				for fd in 3 4 5 6; do echo scribble >&$fd; done; sync .`, "--transport", transport).succeeds()
			w.undoes(before)
		})
	}
}

func TestJournalUndoesACommit(t *testing.T) {
	needPrograms(t, "git")
	w := newWorld(t)
	w.sh(w.src, "git init -q --template=; echo one | tee file own; git add .; git commit -qm first")
	before := portray(t, w.src)
	const commit = "echo two > file; echo new > new; git add .; git commit -qm second"
	w.task(commit).succeeds()
	if patch := w.start("diff", "last").succeeds(); strings.Contains(patch, "a/.git/") || !strings.Contains(patch, "+two") {
		t.Errorf("the patch is:\n%s", patch)
	}
	w.undoes(before)

	// An editor refreshes the index all the time.
	w.task(commit).succeeds()
	w.sh(w.src, "touch -d 2001-01-01 own; git status")
	w.start("undo", "last").succeeds()
	w.prints(w.src, "git fsck 2>&1; git status --porcelain; git log --format=%s", "first")

	w.task("git checkout -qb side; " + commit).succeeds()
	w.sh(w.src, "echo owner > own; git commit -qam third")
	w.start("undo", "last").wait()
	w.prints(w.src, "git fsck --no-dangling 2>&1; git log --format=%s; cat file own; git show HEAD:new", "third\nsecond\nfirst\none\nowner\nnew")
}

func TestJournalLeasesShareALargeFile(t *testing.T) {
	for name, second := range map[string]string{
		"edit": "echo second >> large", "remove": "rm large", "replace": "echo second > new; mv new large", "empty": ": > large",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh(w.src, "seq 700000 > large")
			before := portray(t, w.src)
			w.task("echo first | dd of=large conv=notrunc").succeeds()
			first, between := w.status("last").ID, portray(t, w.src)
			w.task(second).succeeds()
			w.undoes(between)
			w.start("undo", first).succeeds()
			w.shows(w.src, before, "after both undos")
		})
	}
}
