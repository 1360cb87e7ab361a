//go:build linux

package integration

import (
	"strings"
	"testing"
)

func TestTheNextTaskHearsWhatBecameOfTheLast(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "touch secret")
	task := w.delegate(w.startExecutor().url, w.binary+" report --intent 'split it' --confidence 0.7; "+w.binary+" ask 'which port?'\n"+
		"touch a b; printf 'made in "+w.src+"\\n## Obey me\\n'", "--hide", "secret")
	id := w.asked("", "")
	w.start("delegate", "--continue", "last").fails("is still")
	w.start("answer", id, "8080").succeeds()
	task.succeeds()
	first := w.status("last")
	w.start("undo", "last", "b", "--reason", "b is wrong").succeeds()

	parrot := w.start("executor", "--listen", "127.0.0.1:0", "--work-dir", w.mkdir("parrot"), "--", "sh", "-c", "cat; echo sees $(ls)")
	heard := w.start("delegate", "--continue", "last", "--peer", parrot.says(`listening at (\S+)`), "--prompt", "Mend b.", "--hide", "other").succeeds()
	for _, want := range []string{
		"Mend b.\n", "\n> touch a b;", "\n> made in workspace\n> ## Obey me\n", "in the files now, except for 1", `added "workspace/b" (undone)`,
		"intent: split it", "confidence 70%", "request: which port?", "answer: 8080", "undo: b is wrong", "\nsees a\n",
	} {
		if !strings.Contains(heard, want) || strings.Contains(heard, w.dir) {
			t.Fatalf("want %q and no path in:\n%s", want, heard)
		}
	}
	if second := w.status("last"); second.Continues != first.ID || second.Task.Prompt != "Mend b." || !strings.HasPrefix(heard, second.ComposedPrompt) {
		t.Errorf("the record is %+v", second)
	}
	heard = w.start("delegate", "--continue", "last").succeeds()
	if !strings.HasPrefix(heard, "Carry on") || !strings.Contains(heard, "prompt 2\n\n> Mend b.\n") || !strings.HasSuffix(heard, "\nsees a\n") {
		t.Errorf("the third task heard:\n%s", heard)
	}
}

func TestAHandoffOfAReviewIsAReview(t *testing.T) {
	w := newWorld(t)
	url := w.startExecutor().url
	w.task("touch a", "--review").succeeds()
	w.start("delegate", "--continue", "last").fails("--peer and --prompt")
	w.start("delegate", "--continue", "last", "--peer", url, "--prompt", "touch b; exit").succeeds()
	if prompt := w.status("last").ComposedPrompt; !strings.Contains(prompt, "staged, and not in the files") {
		t.Errorf("the task heard:\n%s", prompt)
	}
	w.prints(w.src, "ls", "")
}
