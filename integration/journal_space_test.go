//go:build linux

package integration

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

func TestJournalSavesOneBlockOfAHugeFile(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "yes | head -c 256M > huge")
	const look = "stat -c '%s %y' huge; cksum huge"
	before := w.sh(w.src, look)
	w.task("dd if=/dev/zero of=huge bs=4096 seek=30000 count=1 conv=notrunc").succeeds()
	used, err := strconv.Atoi(w.sh(w.home, "du -sb leases | cut -f1"))
	if err != nil || used > 1<<20 {
		t.Errorf("the journal holds %d bytes (%v)", used, err)
	}
	w.start("undo", "last").succeeds()
	w.prints(w.src, look, before)
}

func TestJournalFullRefusesTheWrite(t *testing.T) {
	for name, destroy := range map[string]string{"overwrite": "dd if=/dev/zero of=$f bs=400k count=1 conv=notrunc,fsync", "truncate": "truncate -s 0 $f", "remove": "rm $f"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sh(w.src, "for f in 1 2 3 4 5 6; do head -c 400k /dev/urandom > $f; done")
			before := portray(t, w.src)
			w.task(fmt.Sprintf("for f in *; do %s; sync .; done", destroy), "--max-journal", "1MiB").fails("--max-journal")
			if last := portray(t, w.src)["6"]; last != before["6"] {
				t.Errorf("the last file is %v", last)
			}
			if used, err := strconv.Atoi(w.sh(filepath.Dir(w.chain()), "cat chain $(find kept -type f) | wc -c")); err != nil || used > 1<<20+64<<10 {
				t.Errorf("the journal holds %d bytes (%v)", used, err)
			}
			w.start("log", "last").says("refused")
			w.undoes(before)
		})
	}
}

func TestJournalOnAFullDisk(t *testing.T) {
	needRoot(t)
	w := newBareWorld(t)
	must(t, unix.Mount("none", w.mkdir("home"), "tmpfs", 0, "mode=700,size=2m"))
	w.atEnd(func() { _ = unix.Unmount(w.home, unix.MNT_DETACH) })
	w.startDaemon()
	w.sh(w.src, "for f in 1 2 3 4 5 6 7 8; do head -c 400k /dev/urandom > $f; done")
	before := portray(t, w.src)
	w.task("rm ./*; sync .").fails()
	must(t, exists(w.at("8"))())
	must(t, unix.Mount("none", w.home, "tmpfs", unix.MS_REMOUNT, "size=20m"))
	w.undoes(before)
}
