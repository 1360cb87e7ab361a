//go:build linux

package journal

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/player"
)

// gitMoves returns random commands. Each edit writes a word that begins with who, and that is written nowhere else.
func gitMoves(random *rand.Rand, who string, count int) string {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var script strings.Builder
	for i := range count {
		word, file, branch := fmt.Sprintf("%s%dx", who, i), pick("f", "g"), pick("main", "main", "one", "two")
		edit := fmt.Sprintf("put %s %d %s", file, 1+2*random.IntN(10), word)
		fmt.Fprintf(&script, "{ %s; } >/dev/null 2>&1 || true\n", pick(
			edit, edit+"; git add "+file, edit+"; save "+word, edit+"; git commit -m "+word+" "+file, "add "+word, "add "+word,
			"echo "+word+" > "+word, "git add -A", "git commit --amend -m amended", "git branch "+branch, "git switch "+branch, "git switch -c "+branch,
			"git merge "+branch+" || git merge --abort", "git rebase "+branch+" || git rebase --abort", "git stash", "git stash pop || git reset --merge",
			"git gc --prune=now", "git branch -D "+branch, "git tag "+word, "git status",
		))
	}
	return script.String()
}

// words returns those of gitMoves in a text that begin with who.
func words(text, who string) []string {
	return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`\b`+who+`\d+x\b`).FindAllString(text, -1))))
}

func TestRandomGitOnBothSides(t *testing.T) {
	harness.NeedPrograms(t, "git")
	for i := range max(6, player.Sequences()/5) {
		seed := uint64(*player.FirstSeed + i)
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w, random := harness.NewWorld(t), rand.New(rand.NewPCG(seed, 3))
			start, task, owner := gitMoves(random, "start", 5), gitMoves(random, "task", 3+random.IntN(8)), gitMoves(random, "owner", random.IntN(8))
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(strings.ReplaceAll(start+"\n"+task+"\n"+owner, " >/dev/null 2>&1 || true", ""))
				}
			})
			w.Sh(w.Src, gitWords+newRepository+start)
			left := w.Review(gitWords + task + `touch done; cat *; git grep -h '' $(git for-each-ref --format='%(objectname)' refs/heads refs/tags) $(git stash list --format=%H)
				echo STAGED; git diff --cached --name-only`).Succeeds()
			w.Sh(w.Src, gitWords+owner)
			mergeAndCheck(w, left)
		})
	}
}

// mergeAndCheck is given all that the task's files and refs held, and then what it had staged.
func mergeAndCheck(w *harness.World, left string) {
	const (
		own       = "git symbolic-ref HEAD; git stash list --format=%H"
		stagedIn  = "git diff --cached --name-only --diff-filter=u"
		anywhere  = "cat *; git log --all -m -p --format="
		inIndexes = "git ls-files --stage | cut -d' ' -f2 | git cat-file --batch; git log --glob='refs/awcp/*/staged*' -p --format="
	)
	sh := func(script string) string { return w.Sh(w.Src, script) }
	holdsAll := func(what, text string, wanted []string) {
		for _, word := range wanted {
			if !strings.Contains(text, word) {
				w.T.Errorf("%s: %s is lost", what, word)
			}
		}
	}
	held, taskStaged, _ := strings.Cut(left, "STAGED")
	before, owners, commits, files := sh(wholeState), sh(own), sh("git rev-list --all"), sh("cat *")
	staged, stagedPaths := sh("git diff --cached -U0 --format= | grep '^+[a-z]' || true"), sh(stagedIn)

	apply := w.Start("apply", "last")
	status, snapshot := apply.Wait(), w.Status("last").Snapshots[0]
	if status != min(1, len(snapshot.Conflicts)) || snapshot.AppliedAt.IsZero() {
		w.T.Fatalf("exit status %d from %v", status, apply)
	}
	w.Prints(w.Src, "git fsck --strict --no-dangling 2>&1; find .git -name '*awcp-conflict*' -o -name '*.lock'", "")
	w.Prints(w.Src, own, owners)
	holdsAll("the owner's commits", sh("git rev-list --all"), strings.Fields(commits))
	holdsAll("what the owner had staged", sh(inIndexes), words(staged, "[a-z]+"))
	holdsAll("the owner's later edits", sh("cat *"), words(files, "owner"))
	holdsAll("the task's work", sh(anywhere), words(held, "task"))
	// The index agrees with the branch: the next commit takes back nothing.
	for path := range strings.FieldsSeq(sh(stagedIn)) {
		if !slices.Contains(strings.Fields(stagedPaths+"\n"+taskStaged), path) {
			w.T.Errorf("%s is staged, and neither side had staged it", path)
		}
	}
	w.Start("undo", "last").Succeeds()
	w.Prints(w.Src, "git fsck --no-dangling; "+wholeState, before)
}
