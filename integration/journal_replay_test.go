//go:build linux

package integration

import (
	"testing"
)

func TestJournalReplay(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, variedTree)
	right, wrong := w.copySource("right"), w.copySource("wrong")
	w.task(variedTask + "; ln text twin").succeeds()
	bundle := w.bundle()

	w.sh(wrong, "echo other > text")
	untouched := portray(t, wrong)
	w.start("replay", bundle, wrong).fails("text")
	w.shows(wrong, untouched, "after a refused replay")

	untouched = portray(t, right)
	w.sh(w.dir, "head -c -100 "+bundle+" > torn")
	w.start("replay", "torn", right).fails("bundle")
	w.start("replay", bundle, right, "--to", "nowhere").fails("nowhere")
	w.shows(right, untouched, "after refused replays")

	w.start("replay", bundle, right).says("sha256:")
	w.shows(right, portray(t, w.src), "after the replay")
}

func TestJournalCheckpointHasWhatTheTaskHasWritten(t *testing.T) {
	s := newWorld(t).shareAndMount(sharing{roundTrip: far})
	s.sh(s.mnt, "seq 200000 > file; "+s.binary+" checkpoint last written; echo later > file")
	s.mount.stop()
	s.share.stop()
	s.start("undo", "last", "--to", "written").succeeds()
	s.prints(s.src, "wc -l < file", "200000")
}
