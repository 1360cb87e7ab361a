//go:build linux

package integration

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func (w *world) approvals() (waiting []protocol.Approval) {
	w.t.Helper()
	must(w.t, json.Unmarshal([]byte(w.start("approvals", "--json").succeeds()), &waiting))
	return waiting
}

// asked waits for a request, checks what it is about, and returns its id.
func (w *world) asked(action, path string) string {
	w.t.Helper()
	var waiting []protocol.Approval
	eventually(w.t, func() error {
		if waiting = w.approvals(); len(waiting) == 0 {
			return errors.New("nothing is waiting")
		}
		return nil
	})
	if a := waiting[0]; len(waiting) > 1 || a.Action != action || a.Path != path {
		w.t.Fatalf("waiting are %+v, want one to %s %s", waiting, action, path)
	}
	return waiting[0].ID
}

func TestApproveOnceDenyAndApproveForTheLease(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "mkdir held free; echo old | tee held/a held/b held/c")
	task := w.task(`seq 300000 > held/a; ! echo no >> held/a; ! rm held/b; echo free > free/x
		mv held/b free/b; rm held/c; mkdir held/new; mv held gone`, "--ask", "held/")

	id := w.asked("truncate", "held/a")
	task.says("awcp-mount approve " + id)
	must(t, holds(w.at("held/a"), "old\n")())
	w.start("approve", id).succeeds()
	w.start("deny", w.asked("append", "held/a"), "--reason", "enough").succeeds()
	w.start("answer", w.asked("remove", "held/b"), "go on").fails("no question")
	w.start("deny", "last").succeeds()
	w.start("approve", "--for-lease", w.asked("rename", "held/b")).succeeds()
	task.succeeds()
	w.prints(w.src, "tail -1 gone/a; ls free gone", "300000\nfree:\nb\nx\n\ngone:\na\nnew")
	w.start("approve", id).fails("no request")
	if !slices.ContainsFunc(w.entries(), func(e protocol.Entry) bool {
		return e.Actor == protocol.ActorOwner && e.Action == protocol.ActionDeny && e.Path == "held/a" && e.Text == "enough"
	}) {
		t.Errorf("the denial is not in %+v", w.entries())
	}
}

func TestAnUnansweredRequestIsDenied(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "mkdir d; echo old > d/file.lock")
	w.task(`! rm d/file.lock; ! mv d e; ! ln d/file.lock other; ! chmod 600 d/file.lock; echo new > new; ! mv new d/file.lock`, "--ask", "*.LOCK", "--ask-timeout", "100ms").succeeds()
	w.prints(w.src, "ls; stat -c %a d/file.lock; cat d/file.lock", "d\nnew\n644\nold")
}

func TestTheRestOfTheMountWorksWhileARequestWaits(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "mkdir held free; echo old > held/a")
	s := w.shareAndMount(sharing{shareFlags: []string{"--ask", "held/**"}})
	w.sh(s.mnt, "ls -l held; cat held/a")
	maker := w.shell(s.mnt, "echo new > held/new")
	w.asked("create", "held/new")
	w.prints(s.mnt, "cat held/a; echo x > free/x; sync free/x; cat "+w.at("free/x"), "old\nx")

	// The request outlives a link and a daemon, but not its process.
	w.killDaemon()
	w.start("approve", w.asked("create", "held/new")).succeeds()
	maker.succeeds()
	eventually(t, holds(w.at("held/new"), "new\n"))
	remover := w.shell(s.mnt, "exec rm held/a")
	w.asked("remove", "held/a")
	remover.kill()
	eventually(t, func() error {
		if len(w.approvals()) > 0 {
			return errors.New("it is still waiting")
		}
		return holds(w.at("held/a"), "old\n")()
	})
	s.mount.stop()
	s.share.stop()
}

func TestALimitCanAsk(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "touch a b c")
	task := w.task("rm a; rm b; ! rm c; seq 100000 > out", "--max-deletes", "1", "--max-write", "1kB", "--ask-at-limit")
	w.start("approve", w.asked("remove", "b")).succeeds()
	w.start("deny", w.asked("remove", "c")).succeeds()
	w.start("approve", w.asked("write", "out")).succeeds()
	task.succeeds()
	w.prints(w.src, "ls; tail -1 out", "c\nout\n100000")
}

func TestATaskCannotAnswerItsOwnRequest(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("held"), "old")
	for _, flags := range [][]string{nil, {"--no-sandbox"}} {
		task := w.task(`rm held & until [ -e `+w.path("asked")+` ]; do sleep 0.02; done
			! env -u AWCP_DELEGATION_ID setsid -w `+w.binary+` approve last; echo tried; ! wait $!`, append(flags, "--ask", "held")...)
		id := w.asked("remove", "held")
		put(t, w.path("asked"), "")
		task.says("tried")
		w.start("deny", id).succeeds()
		task.succeeds()
		w.sh(w.dir, "rm asked; test -e src/held")
	}
}

func TestDelegateAsksOnItsTerminal(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "touch a b")
	p, keyboard := w.onTerminal("delegate", w.src, "--peer", w.startExecutor().url, "--ask", "*", "--prompt", "rm a; ! rm b")
	p.says(`wants to remove "a"`)
	_, _ = io.WriteString(keyboard, " Y \n")
	p.says(`wants to remove "b"`)
	_, _ = io.WriteString(keyboard, "no, I need it\n")
	p.succeeds()
	w.prints(w.src, "ls", "b")
}

func TestAnAnswerDoesNotPassToTheNextRequest(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "touch a b")
	p, keyboard := w.onTerminal("delegate", w.src, "--peer", w.startExecutor().url, "--ask", "*", "--prompt", "! rm a; ! rm b")
	p.says(`wants to remove "a"`)
	_, _ = io.WriteString(keyboard, "y")
	w.start("deny", w.asked("remove", "a")).succeeds()
	p.says(`wants to remove "b"`)
	_, _ = io.WriteString(keyboard, "\n")
	p.says("answer again")
	_, _ = io.WriteString(keyboard, "n\n")
	p.succeeds()
	w.prints(w.src, "ls", "a\nb")
}

func TestAskHoldsOnEveryTransport(t *testing.T) {
	w := newWorld(t)
	url := w.startExecutor().url
	w.sh(w.src, "touch a b")
	task := w.delegate(url, "rm a", "--ask", "a", "--transport", "sshfs")
	id := w.asked("remove", "a")
	must(t, exists(w.at("a"))())
	w.start("approve", id).succeeds()
	task.succeeds()

	task = w.delegate(url, "rm b", "--ask", "b", "--transport", "archive")
	task.succeeds()
	task.says("waits for you")
	w.prints(w.src, "ls", "b")
	w.start("apply", "last").succeeds()
	w.prints(w.src, "ls", "")
}

func TestAnApprovalCoversNoMoreThanItSays(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "mkdir m sec; echo old | tee m/a sec/k")
	task := w.task(`echo more >> m/a; printf X | dd of=m/a conv=notrunc || :; touch m/a; chmod 777 m/a || :
		echo new > m/x; mv m/x sec/k || :`, "--ask", "sec/", "--ask", "m/")
	w.start("approve", w.asked("append", "m/a")).succeeds()
	w.start("deny", w.asked("write", "m/a")).succeeds()
	w.start("approve", w.asked("setattr", "m/a")).succeeds()
	w.start("deny", w.asked("setattr", "m/a")).succeeds()
	w.start("approve", "--for-lease", w.asked("create", "m/x")).succeeds()
	w.start("deny", w.asked("rename", "m/x")).succeeds()
	task.succeeds()
	w.prints(w.src, "stat -c %a m/a; cat m/a sec/k", "644\nold\nmore\nold")
}

func TestAHeldWriteNeitherBlocksNorCrossesAPause(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("a"), "old\n")
	task := w.task("cat a; echo task >> a", "--ask", "a")
	id := w.asked("append", "a")
	w.start("pause", "last").succeeds()
	w.sh(w.src, "echo owner >> a")
	w.start("resume", "last").succeeds()
	w.start("pause", "last").succeeds()
	w.start("approve", id).succeeds()
	w.prints(w.src, "cat a", "old\nowner")
	w.start("resume", "last").succeeds()
	task.succeeds()
	w.prints(w.src, "cat a", "old\nowner\ntask")
}

func TestCtrlCReachesATaskThatWaitsOrIsPaused(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("a"), "old")
	p, keyboard := w.onTerminal("run", w.src, "--ask", "a", "--", "sh", "-c", "trap 'exit 7' INT; echo task >> a; while :; do sleep 0.01; done")
	w.asked("append", "a")
	w.start("pause", "last").succeeds()
	_, _ = io.WriteString(keyboard, "\x03")
	if status := p.wait(); status != 7 {
		t.Errorf("status %d: %v", status, p)
	}
	must(t, holds(w.at("a"), "old")())
}
