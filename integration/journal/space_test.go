//go:build linux

package journal

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

func TestJournalSavesOneBlockOfAHugeFile(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "yes | head -c 256M > huge")
	const look = "stat -c '%s %y' huge; cksum huge"
	before := w.Sh(w.Src, look)
	w.Task("dd if=/dev/zero of=huge bs=4096 seek=30000 count=1 conv=notrunc").Succeeds()
	used, err := strconv.Atoi(w.Sh(w.Home, "du -sb leases | cut -f1"))
	if err != nil || used > 1<<20 {
		t.Errorf("the journal holds %d bytes (%v)", used, err)
	}
	w.Start("undo", "last").Succeeds()
	w.Prints(w.Src, look, before)
}

func TestJournalFullRefusesTheWrite(t *testing.T) {
	harness.DetectRaces(t)
	for name, destroy := range map[string]string{"overwrite": "dd if=/dev/zero of=$f bs=400k count=1 conv=notrunc,fsync", "truncate": "truncate -s 0 $f", "remove": "rm $f"} {
		t.Run(name, func(t *testing.T) {
			testenv.SoakUnless(t, name == "overwrite")
			w := harness.NewWorld(t)
			w.Sh(w.Src, "for f in 1 2 3 4 5 6; do head -c 400k /dev/urandom > $f; done")
			before := harness.Portray(t, w.Src)
			w.Task(fmt.Sprintf("for f in *; do %s; sync .; done", destroy), "--max-journal", "1MiB").Fails("--max-journal")
			if last := harness.Portray(t, w.Src)["6"]; last != before["6"] {
				t.Errorf("the last file is %v", last)
			}
			if used, err := strconv.Atoi(w.Sh(filepath.Dir(chainFile(w)), "cat chain $(find kept -type f) | wc -c")); err != nil || used > 1<<20+64<<10 {
				t.Errorf("the journal holds %d bytes (%v)", used, err)
			}
			w.Start("log", "last").Says("refused")
			w.Undoes(before)
		})
	}
}

func TestJournalOnAFullDisk(t *testing.T) {
	harness.DetectRaces(t)
	harness.NeedRoot(t)
	w := harness.NewBareWorld(t)
	harness.Must(t, unix.Mount("none", w.Mkdir("home"), "tmpfs", 0, "mode=700,size=2m"))
	w.AtEnd(func() { _ = unix.Unmount(w.Home, unix.MNT_DETACH) })
	w.StartDaemon()
	w.Sh(w.Src, "for f in 1 2 3 4 5 6 7 8; do head -c 400k /dev/urandom > $f; done")
	before := harness.Portray(t, w.Src)
	w.Task("rm ./*; sync .").Fails()
	harness.Must(t, harness.Exists(w.At("8"))())
	harness.Must(t, unix.Mount("none", w.Home, "tmpfs", unix.MS_REMOUNT, "size=20m"))
	w.Undoes(before)
}
