//go:build linux

package journal

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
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
			w := harness.NewWorld(t)
			w.Sh(w.Src, "echo old | tee a other")
			w.Task("rm other; " + test.task).Succeeds()
			w.Sh(w.Src, test.owner)
			if undo := w.Start("undo", "last"); undo.Wait() != 1 {
				t.Errorf("want exit status 1: %v", undo)
			}
			w.Prints(w.Src, "cat other; "+test.look, "old\n"+test.want)
		})
	}
}

func TestJournalUndoKeepsBoth(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("a"), "old\n")
	w.Task("echo task > a").Succeeds()
	w.Sh(w.Src, "echo owner > a")
	w.Start("undo", "last", "--keep-both").Says(`a\.awcp-before`)
	w.Prints(w.Src, "cat a a.awcp-before*", "owner\nold")
}

func TestJournalOwnerEditsDuringTheLease(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	w.Sh(w.Src, "echo old | tee mine theirs overwritten overtaken")
	s := w.ShareAndMount(harness.Sharing{})
	w.Sh(s.Mnt, "cat *; echo task | tee theirs overtaken; sync theirs overtaken")
	w.Sh(w.Src, "echo owner | tee mine overwritten overtaken")
	s.Converges()
	w.Sh(s.Mnt, "echo task > overwritten")
	s.Mount.Stop()
	s.Share.Stop()

	if entries := w.Entries(); !slices.ContainsFunc(entries, func(e protocol.Entry) bool { return e.Actor == protocol.ActorOwner && e.Path == "mine" }) {
		t.Errorf("the owner's edit is not in %+v", entries)
	}
	notices := w.Status("last").Notices
	for path, lost := range map[string]string{"overwritten": "owner\n", "overtaken": "task\n"} {
		if !slices.ContainsFunc(notices, func(n protocol.Notice) bool { return n.Path == path && harness.Holds(n.SavedAs, lost)() == nil }) {
			t.Errorf("the lost version of %s is not in %+v", path, notices)
		}
	}
	s.Share.Says("overwritten")
	w.Start("undo", "last").Wait()
	w.Prints(w.Src, "cat mine theirs overwritten overtaken", "owner\nold\nowner\nowner")
}

func TestJournalUndoAfterTheOwnerMovedAFolder(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "mkdir dir; echo old | tee dir/edited dir/gone")
	w.Task("echo task > dir/edited; rm dir/gone").Succeeds()
	w.Sh(w.Src, "mv dir moved")
	// It may follow the folder or say that it cannot, but not claim that all is well.
	if w.Start("undo", "last").Wait() == 0 {
		w.Prints(w.Src, "cat moved/*", "old\nold")
	}
	w.Sh(w.Src, "mv moved dir")
	w.Start("undo", "last").Succeeds()
	w.Prints(w.Src, "cat dir/*", "old\nold")
}

func TestJournalRemovedFileStillOpenToTheOwner(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "seq 1000000 > large")
	before := harness.Portray(t, w.Src)
	file, err := os.OpenFile(w.At("large"), os.O_WRONLY, 0)
	harness.Must(t, err)
	w.Task("rm large").Succeeds()
	_, err = file.WriteString("late")
	harness.Must(t, errors.Join(err, file.Close()))
	if undo := w.Start("undo", "last"); undo.Wait() == 0 && undo.Stderr.String() == "" {
		w.Shows(w.Src, before, "after an undo that warns of nothing")
	}
}

func TestJournalLargeFileOutlastsTheOwner(t *testing.T) {
	for name, owner := range map[string]string{"touch": "touch large", "append": "echo owner >> large"} {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorld(t)
			w.Sh(w.Src, "seq 700000 > large; cp large ../original")
			w.Task("echo task | dd of=large conv=notrunc").Succeeds()
			w.Sh(w.Src, owner)
			w.Start("undo", "last", "--keep-both").Wait()
			w.Prints(w.Src, "for f in large*; do if cmp -s $f ../original; then echo found; fi; done", "found")
		})
	}
}
