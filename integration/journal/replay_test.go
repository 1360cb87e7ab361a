//go:build linux

package journal

import (
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func TestJournalReplay(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, variedTree)
	right, wrong := copySource(w, "right"), copySource(w, "wrong")
	w.Task(variedTask + "; ln text twin").Succeeds()
	bundle := exportBundle(w)

	w.Sh(wrong, "echo other > text")
	untouched := harness.Portray(t, wrong)
	w.Start("replay", bundle, wrong).Fails("text")
	w.Shows(wrong, untouched, "after a refused replay")

	untouched = harness.Portray(t, right)
	w.Sh(w.Dir, "head -c -100 "+bundle+" > torn")
	w.Start("replay", "torn", right).Fails("bundle")
	w.Start("replay", bundle, right, "--to", "nowhere").Fails("nowhere")
	w.Shows(right, untouched, "after refused replays")

	w.Start("replay", bundle, right).Says("sha256:")
	w.Shows(right, harness.Portray(t, w.Src), "after the replay")
}

func TestJournalCheckpointHasWhatTheTaskHasWritten(t *testing.T) {
	s := harness.NewWorld(t).ShareAndMount(harness.Sharing{RoundTrip: harness.Far})
	s.Sh(s.Mnt, "seq 200000 > file; "+s.Binary+" checkpoint last written; echo later > file")
	s.Mount.Stop()
	s.Share.Stop()
	s.Start("undo", "last", "--to", "written").Succeeds()
	s.Prints(s.Src, "wc -l < file", "200000")
}
