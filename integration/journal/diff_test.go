//go:build linux

package journal

import (
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func TestDiffCountsWhatGitIgnores(t *testing.T) {
	const task = `mkdir deps; (cd deps; seq 20 | xargs touch; echo dependency > 1); echo locked > lock.json; echo edited > kept.log
		mv moved deps/moved; echo hidden >> .gitignore; echo unnoticed > hidden`
	for name, lend := range map[string]func(*harness.World) *harness.Process{
		"live":   func(w *harness.World) *harness.Process { return w.Task(task) },
		"review": func(w *harness.World) *harness.Process { return w.Review(task) },
		"archive": func(w *harness.World) *harness.Process {
			return w.DelegateCopy(w.StartExecutor().URL, task, "--review")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorld(t)
			w.Sh(w.Src, `git init -q; printf 'deps/\n*.log\n' > .gitignore; echo a > kept.log; echo b > moved; git add -f .`)
			before, patched, replayed := harness.Portray(t, w.Src), copySource(w, "patched"), copySource(w, "replayed")
			run := lend(w)
			run.Succeeds()
			run.Says(`(?s)added +lock.json.*git ignores 2\d of the changes, in deps/\n`)
			w.Start("diff", "last", "--stat").Says(`(?s)^# .* 2\d changes that git ignores, in deps/\n.* lock.json .* 5 files changed`)

			harness.Put(t, w.Path("patch"), w.Start("diff", "last").Succeeds())
			w.Prints(patched, "git apply ../patch; cat lock.json kept.log hidden; test ! -e moved; test ! -e deps/1", "locked\nedited\nunnoticed")
			for _, more := range []string{"--all", "deps", "deps/1"} {
				w.Start("diff", "last", more).Says(`\+dependency`)
			}
			w.Start("replay", exportBundle(w), replayed).Succeeds()
			if name != "live" {
				w.Start("apply", "last").Succeeds()
			}
			w.Prints(w.Dir, "cat src/deps/1 replayed/deps/1", "dependency\ndependency")
			w.Start("undo", "last", "--dry-run").Says(`(?s)removed +lock.json.*git ignores 2\d of the changes, in deps/\n`)
			w.Undoes(before)
		})
	}
}

func TestDiffOnATerminal(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("file"), "old\n")
	w.Task(`printf 'bad\rgood \033]0;title\007\n' > file; touch "$(printf 'a\033[2Jb')"; seq 50000 > long`).Succeeds()
	diff := func(env []string, args ...string) *harness.Process {
		cmd := w.Command(w.Binary, append([]string{"diff", "last"}, args...)...)
		cmd.Env = append(append(cmd.Env, "TERM=xterm", "NO_COLOR=", "PAGER="), env...)
		p, _ := w.LaunchOnTerminal(cmd)
		p.Succeeds()
		return p
	}
	diff(nil, "file").Says("\x1b\\[31m-old\x1b\\[m\r\n\x1b\\[32m\\+bad\\^Mgood \ufffd]0;title\ufffd\x1b\\[m\r\n")
	diff(nil, "--stat").Says(`(?s)"a\\033\[2Jb".* file +\| +2 ` + "\x1b\\[32m\\+")
	for _, env := range []string{"NO_COLOR=1", "TERM=dumb"} {
		p := diff([]string{env})
		if p.Says(`\+50000`); strings.Contains(p.Stdout.String(), "\x1b") {
			t.Errorf("an escape with %s", env)
		}
	}
	// This pager leaves long before the patch ends.
	diff([]string{"PAGER=head -1 | sed s/^/paged:/"}).Says("paged:.*diff --git")
	diff([]string{"PAGER=nonesuch"}, "file").Says("-old")
	if piped := w.Start("diff", "last", "file").Succeeds(); !strings.HasSuffix(piped, "\n-old\n+bad\rgood \x1b]0;title\a\n") {
		t.Errorf("a pipe got %q", piped)
	}
}
