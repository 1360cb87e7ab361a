//go:build linux

package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestArchivePartialWorkIsStaged(t *testing.T) {
	for name, c := range map[string]struct {
		ttl   string
		end   func(*world, executor)
		state protocol.State
		code  protocol.Code
	}{
		"failure": {"1h", func(w *world, _ executor) { w.archiveResume() }, protocol.StateError, protocol.TaskFailed},
		"cancel":  {"1h", func(w *world, _ executor) { w.start("cancel", "last").succeeds() }, protocol.StateCancelled, protocol.Cancelled},
		"expiry":  {"4s", func(*world, executor) {}, protocol.StateExpired, protocol.Expired},
		"killed executor": {"1h", func(w *world, e executor) {
			e.kill()
			w.startExecutor("--listen", e.address())
		}, protocol.StateError, protocol.TaskFailed},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			put(t, w.at("file"), "old")
			e := w.startExecutor("--listen", freeAddress())
			task := w.delegateCopy(e.url, "echo half > file; "+w.archivePause()+"; exit 3", "--ttl", c.ttl)
			task.says("paused")
			c.end(w, e)
			task.fails("the result is staged")
			w.ends(c.state, c.code)
			must(t, holds(w.at("file"), "old")())
			w.start("apply", "last").succeeds()
			must(t, holds(w.at("file"), "half\n")())
		})
	}
}

// killAt kills the process as soon as check passes. It looks often, since the moment is short.
func (p *process) killAt(check func() error) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); check() != nil; time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			p.t.Fatal(check())
		}
	}
	p.kill()
}

func TestArchiveExecutorKilledWhileClearingUp(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("a-lent"), "old")
	flags := []string{"--listen", freeAddress(), "--work-dir", w.mkdir("work")}
	e := w.startExecutor(flags...)
	task := w.delegateCopy(e.url, `echo work > a-made; echo "in $PWD."; `+w.archivePause())
	dir := task.says(`in (\S+)\.`)
	// FIFOs are not packed, and take a while to remove after the rest.
	must(t, syscall.Mkfifo(filepath.Join(dir, "z"), 0o600))
	for i := range 5000 {
		must(t, os.Link(filepath.Join(dir, "z"), filepath.Join(dir, fmt.Sprint("z", i))))
	}
	w.archiveResume()
	e.killAt(absent(filepath.Join(dir, "a-made")))
	w.startExecutor(flags...)
	if task.wait() != 0 {
		w.start("apply", "last").succeeds()
	}
	must(t, errors.Join(holds(w.at("a-lent"), "old")(), holds(w.at("a-made"), "work\n")()))
}

func TestArchiveDaemonKilledWhilePacking(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "echo old > file; truncate -s 60G sparse")
	task := w.delegateCopy(w.startExecutor().url, "echo new > file", "--max-size", "none", "--max-file-size", "none", "--detach")
	w.daemon.killAt(func() error {
		if w.archiveFiles() == nil {
			return errors.New("packing has not begun")
		}
		return nil
	})
	w.startDaemon()
	task.fails()
	w.ends(protocol.StateError, protocol.SetupFailed)
	must(t, holds(w.at("file"), "old\n")())
	eventually(t, absent(filepath.Join(w.home, "leases", w.status("last").ID, "sent.zip")))
}

func TestArchiveDaemonKilledWhileTheTaskRuns(t *testing.T) {
	w := newWorld(t)
	task := w.delegateCopy(w.startExecutor().url, "echo early > first; "+w.archivePause()+"; echo late > second")
	task.says("paused")
	w.daemon.kill()
	put(t, w.at("own"), "owner")
	w.archiveResume()
	w.startDaemon()
	w.ends(protocol.StateCompleted, "")
	must(t, errors.Join(holds(w.at("first"), "early\n")(), holds(w.at("second"), "late\n")(), holds(w.at("own"), "owner")()))
}

func TestArchiveDaemonKilledWhileApplying(t *testing.T) {
	const edit = `for i in $(seq 100 499); do echo task $i > $i; done; mv moved there; rm 0gone`
	for mode, moment := range map[string]func(*world) func() error{
		"auto":   func(w *world) func() error { return absent(w.at("0gone")) },
		"staged": func(w *world) func() error { return holds(w.at("100"), "task 100\n") },
	} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t)
			needRoot(t)
			// An apply of this size waits for all that others have written to its filesystem.
			must(t, syscall.Mount("none", w.src, "tmpfs", 0, ""))
			w.atEnd(func() { _ = syscall.Unmount(w.src, syscall.MNT_DETACH) })
			for _, dir := range []string{w.src, w.mkdir("want")} {
				w.sh(dir, "for i in $(seq 100 299) moved 0gone; do echo base $i > $i; done")
			}
			w.sh(w.path("want"), edit)
			task := w.delegateCopy(w.startExecutor().url, edit, "--snapshot-mode", mode)
			if mode == "staged" {
				task.succeeds()
				w.start("apply", "last")
			}
			w.daemon.killAt(moment(w))
			w.startDaemon()
			w.ends(protocol.StateCompleted, "")
			if conflicts := w.snapshotIs(protocol.SnapshotApplied).Conflicts; conflicts != nil {
				t.Errorf("conflicts: %v", conflicts)
			}
			must(t, sameTrees(w.path("want"), w.src))
		})
	}
}

func TestArchiveFullDiskLeavesTheResultStaged(t *testing.T) {
	w := newWorld(t)
	w.smallDisk()
	w.sh(w.src, "echo precious > notes; head -c 700K /dev/zero > ballast")
	before := w.sh(w.src, archiveListing)
	w.delegateCopy(w.startExecutor().url, "mv notes kept; mkdir notes; mv kept notes; head -c 600K /dev/zero > output").fails("no space left", "awcp-mount apply")
	if after := w.sh(w.src, archiveListing); after != before {
		t.Errorf("the source had:\n%s\nand has:\n%s", before, after)
	}
	w.start("apply", "last").fails("no space left")
	must(t, os.Remove(w.at("ballast")))
	w.start("apply", "last").succeeds()
	if got := w.sh(w.src, "ls -A; cat notes/kept; wc -c < output"); got != "notes\noutput\nprecious\n614400" {
		t.Errorf("the source has:\n%s", got)
	}
}
