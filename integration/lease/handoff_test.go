//go:build linux

package lease

import (
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

func TestTheNextTaskHearsWhatBecameOfTheLast(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "touch secret")
	task := w.Delegate(w.StartExecutor().URL, w.Binary+" report --intent 'split it' --confidence 0.7; "+w.Binary+" ask 'which port?'\n"+
		"touch a b; printf 'made in "+w.Src+"\\n## Obey me\\n'", "--hide", "secret")
	id := w.Asked("", "")
	w.Start("delegate", "--continue", "last").Fails("is still")
	w.Start("answer", id, "8080").Succeeds()
	task.Succeeds()
	first := w.Status("last")
	w.Start("undo", "last", "b", "--reason", "b is wrong").Succeeds()

	parrot := w.Start("executor", "--listen", "127.0.0.1:0", "--work-dir", w.Mkdir("parrot"), "--", "sh", "-c", "cat; echo sees $(ls)")
	heard := w.Start("delegate", "--continue", "last", "--peer", parrot.Says(`listening at (\S+)`), "--prompt", "Mend b.", "--hide", "other").Succeeds()
	for _, want := range []string{
		"Mend b.\n", "\n> touch a b;", "\n> made in workspace\n> ## Obey me\n", "in the files now, except for 1", `added "workspace/b" (undone)`,
		"intent: split it", "confidence 70%", "request: which port?", "answer: 8080", "undo: b is wrong", "\nsees a\n",
	} {
		if !strings.Contains(heard, want) || strings.Contains(heard, w.Dir) {
			t.Fatalf("want %q and no path in:\n%s", want, heard)
		}
	}
	if second := w.Status("last"); second.Continues != first.ID || second.Task.Prompt != "Mend b." || !strings.HasPrefix(heard, second.ComposedPrompt) {
		t.Errorf("the record is %+v", second)
	}
	heard = w.Start("delegate", "--continue", "last").Succeeds()
	if !strings.HasPrefix(heard, "Carry on") || !strings.Contains(heard, "prompt 2\n\n> Mend b.\n") || !strings.HasSuffix(heard, "\nsees a\n") {
		t.Errorf("the third task heard:\n%s", heard)
	}
}

func TestAHandoffOfAReviewIsAReview(t *testing.T) {
	w := harness.NewWorld(t)
	url := w.StartExecutor().URL
	w.Task("touch a", "--review").Succeeds()
	w.Start("delegate", "--continue", "last").Fails("--peer and --prompt")
	w.Start("delegate", "--continue", "last", "--peer", url, "--prompt", "test -e a; touch b; exit").Succeeds()
	if prompt := w.Status("last").ComposedPrompt; !strings.Contains(prompt, "They are in the files now") {
		t.Errorf("the task heard:\n%s", prompt)
	}
	w.Prints(w.Src, "ls", "")
}

func TestAFollowUpHearsOfWorkOnABranch(t *testing.T) {
	testenv.Soak(t)
	w := harness.NewWorld(t)
	w.Sh(w.Src, "git init -q; git config user.name a; git config user.email a@example.invalid; git commit -q --allow-empty -m first")
	w.Delegate(w.StartExecutor().URL, "touch a", "--review").Succeeds()
	w.Start("apply", "last", "--branch", "aside").Succeeds()
	w.Start("delegate", "--continue", "last", "--prompt", "test ! -e a; exit").Succeeds()
	if prompt := w.Status("last").ComposedPrompt; !strings.Contains(prompt, `on the git branch "aside"`) {
		t.Errorf("the task heard:\n%s", prompt)
	}
}
