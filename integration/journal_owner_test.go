//go:build linux

package integration

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestJournalUndoSparesTheOwner(t *testing.T) {
	for name, test := range map[string]struct{ task, owner, look, want string }{
		"appends":         {"echo task > a", "echo owner >> a", "cat a", "task\nowner"},
		"saves by rename": {"echo task > a", "echo owner > t; mv t a", "cat a", "owner"},
		"keeps the mtime": {"echo task > a", "touch -r a ../then; echo ownr > a; touch -r ../then a", "cat a", "ownr"},
		"takes the name":  {"rm a", "echo owner > a", "cat a", "owner"},
		"edits the new":   {"echo task > new", "echo owner >> new", "cat new", "task\nowner"},
		"fills a folder":  {"mkdir new; echo task > new/t", "echo owner > new/o", "cat new/*", "owner"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh(w.src, "echo old | tee a other")
			w.task("rm other; " + test.task).succeeds()
			w.sh(w.src, test.owner)
			if undo := w.start("undo", "last"); undo.wait() != 1 {
				t.Errorf("want exit status 1: %v", undo)
			}
			w.prints(w.src, "cat other; "+test.look, "old\n"+test.want)
		})
	}
}

func TestJournalUndoKeepsBoth(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("a"), "old\n")
	w.task("echo task > a").succeeds()
	w.sh(w.src, "echo owner > a")
	w.start("undo", "last", "--keep-both").says(`a\.awcp-before`)
	w.prints(w.src, "cat a a.awcp-before*", "owner\nold")
}

func TestJournalOwnerEditsDuringTheLease(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "echo old | tee mine theirs overwritten overtaken")
	s := w.shareAndMount(sharing{})
	w.sh(s.mnt, "cat *; echo task | tee theirs overtaken; sync theirs overtaken")
	w.sh(w.src, "echo owner | tee mine overwritten overtaken")
	s.converges()
	w.sh(s.mnt, "echo task > overwritten")
	s.mount.stop()
	s.share.stop()

	if entries := w.entries(); !slices.ContainsFunc(entries, func(e protocol.Entry) bool { return e.Actor == protocol.ActorOwner && e.Path == "mine" }) {
		t.Errorf("the owner's edit is not in %+v", entries)
	}
	notices := w.status("last").Notices
	for path, lost := range map[string]string{"overwritten": "owner\n", "overtaken": "task\n"} {
		if !slices.ContainsFunc(notices, func(n protocol.Notice) bool { return n.Path == path && holds(n.SavedAs, lost)() == nil }) {
			t.Errorf("the lost version of %s is not in %+v", path, notices)
		}
	}
	s.share.says("overwritten")
	w.start("undo", "last").wait()
	w.prints(w.src, "cat mine theirs overwritten overtaken", "owner\nold\nowner\nowner")
}

func TestJournalUndoAfterTheOwnerMovedAFolder(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "mkdir dir; echo old | tee dir/edited dir/gone")
	w.task("echo task > dir/edited; rm dir/gone").succeeds()
	w.sh(w.src, "mv dir moved")
	// It may follow the folder or say that it cannot, but not claim that all is well.
	if w.start("undo", "last").wait() == 0 {
		w.prints(w.src, "cat moved/*", "old\nold")
	}
	w.sh(w.src, "mv moved dir")
	w.start("undo", "last").succeeds()
	w.prints(w.src, "cat dir/*", "old\nold")
}

func TestJournalRemovedFileStillOpenToTheOwner(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "seq 1000000 > large")
	before := portray(t, w.src)
	file, err := os.OpenFile(w.at("large"), os.O_WRONLY, 0)
	must(t, err)
	w.task("rm large").succeeds()
	_, err = file.WriteString("late")
	must(t, errors.Join(err, file.Close()))
	if undo := w.start("undo", "last"); undo.wait() == 0 && undo.stderr.String() == "" {
		w.shows(w.src, before, "after an undo that warns of nothing")
	}
}

func TestJournalLargeFileOutlastsTheOwner(t *testing.T) {
	for name, owner := range map[string]string{"touch": "touch large", "append": "echo owner >> large"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh(w.src, "seq 700000 > large; cp large ../original")
			w.task("echo task | dd of=large conv=notrunc").succeeds()
			w.sh(w.src, owner)
			w.start("undo", "last", "--keep-both").wait()
			w.prints(w.src, "for f in large*; do if cmp -s $f ../original; then echo found; fi; done", "found")
		})
	}
}
