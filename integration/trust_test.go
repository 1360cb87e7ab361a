//go:build linux

package integration

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// trusts checks the score and the sample of the only peer that the arguments select.
func (w *world) trusts(score float64, sample int, args ...string) protocol.Trust {
	w.t.Helper()
	var all []protocol.Trust
	text := w.start(append([]string{"trust", "--json"}, args...)...).succeeds()
	must(w.t, json.Unmarshal([]byte(text), &all))
	if len(all) != 1 || len(all[0].Leases) != sample || (sample > 0 && *all[0].Score != score) {
		w.t.Fatalf("want %v over %d leases, got %s", score, sample, text)
	}
	return all[0]
}

func TestAnUndoCountsForAsLongAsItStands(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "echo old | tee a b c")
	w.task("cat a").succeeds()
	w.task("t=$(stat -c %y a); echo new > a; touch -d \"$t\" a; rm b; mv c e; echo new > d").succeeds()
	w.trusts(1, 1)
	w.start("undo", "last", "a", "b", "--reason", "not those").succeeds()
	got := w.trusts(0.25, 1, "--peer", "local:sh", w.src)
	if want := []protocol.Intervention{{Path: "a", Undone: 1, Total: 1}, {Path: "b", Undone: 1, Total: 1}}; !slices.Equal(got.Interventions, want) || got.Weeks[0].Overridden != 1 {
		t.Errorf("got %+v", got)
	}
	w.start("log", "last").says(`(?s)end +completed.*owner +undo +not those`)
	w.start("undo", "last").succeeds()
	w.trusts(0, 1)
	w.start("undo", "last", "--to", "end").succeeds()
	if got := w.trusts(1, 1); len(got.Interventions) > 0 {
		t.Errorf("still counted: %+v", got.Interventions)
	}
	w.start("log", "last", "--verify").succeeds()
	w.start("trust", w.mkdir("other")).says("No history")
}

func TestFeedbackOutlivesItsLeases(t *testing.T) {
	w := newWorld(t, "--retention", "1ms")
	w.task("touch a b", "--review").succeeds()
	w.trusts(0, 0)
	w.start("apply", "last", "a", "--reason", "good").succeeds()
	w.start("discard", "last", "--reason", "needless").succeeds()
	task := w.task("! rm a; touch c", "--ask", "a")
	w.start("deny", w.asked("remove", "a"), "--reason", "mine").succeeds()
	task.succeeds()

	w.daemon.kill()
	w.startDaemon()
	eventually(t, func() error { return absent(w.path("home", "leases", w.trusts(0.25, 2).Leases[0].DelegationID))() })
	w.start("trust").says(`(?s)0.25 over 2 leases.*deny \(mine\).*apply \(good\), discard \(needless\).*2 of 2.*a: 1 denied.*b: 1 discarded`)
}

func TestAPeerBelowMinTrustGetsAReview(t *testing.T) {
	w := newWorld(t)
	url := w.startExecutor().url
	for _, name := range []string{"a", "b", "c"} {
		task := w.delegate(url, "touch "+name, "--min-trust", "80%")
		task.succeeds()
		task.says("too little history")
		must(t, absent(w.at(name))())
		w.start("apply", "last").succeeds()
	}
	w.delegate(url, "touch d", "--min-trust", "80%").succeeds()
	must(t, exists(w.at("d"))())
	w.start("undo", "last").succeeds()
	w.trusts(0.75, 4, "--peer", url+"/")

	w.delegate(url, "touch e", "--min-trust", "0.8", "--snapshot-mode", "auto").succeeds()
	w.start("status", "last").says("scores 0.75 .* below --min-trust 0.8")
	w.task("touch f", "--min-trust", "0").succeeds()
	w.start("status", "last").says("local:sh has too little history")
	w.prints(w.src, "ls", "a\nb\nc")
	w.task("true", "--min-trust", "80").fails("from 0 to 1")
}
