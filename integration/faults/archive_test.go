//go:build linux

package faults

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestArchivePartialWorkIsStaged(t *testing.T) {
	for name, c := range map[string]struct {
		ttl   string
		end   func(*harness.World, harness.Executor)
		state protocol.State
		code  protocol.Code
	}{
		"failure": {"1h", func(w *harness.World, _ harness.Executor) { w.Resume() }, protocol.StateError, protocol.TaskFailed},
		"cancel":  {"1h", func(w *harness.World, _ harness.Executor) { w.Start("cancel", "last").Succeeds() }, protocol.StateCancelled, protocol.Cancelled},
		"expiry":  {"4s", func(*harness.World, harness.Executor) {}, protocol.StateExpired, protocol.Expired},
		"killed executor": {"1h", func(w *harness.World, e harness.Executor) {
			e.Kill()
			w.StartExecutor("--listen", e.Address())
		}, protocol.StateError, protocol.TaskFailed},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.SoakUnless(t, name == "failure" || name == "killed executor")
			w := harness.NewWorld(t)
			harness.Put(t, w.At("file"), "old")
			e := w.StartExecutor("--listen", harness.FreeAddress())
			task := w.DelegateCopy(e.URL, "echo half > file; "+w.UntilResumed()+"; exit 3", "--ttl", c.ttl)
			task.Says("paused")
			c.end(w, e)
			task.Fails("the result is staged")
			w.Ends(c.state, c.code)
			harness.Must(t, harness.Holds(w.At("file"), "old")())
			w.Start("apply", "last").Succeeds()
			harness.Must(t, harness.Holds(w.At("file"), "half\n")())
		})
	}
}

func TestArchiveExecutorKilledWhileClearingUp(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("a-lent"), "old")
	flags := []string{"--listen", harness.FreeAddress(), "--work-dir", w.Mkdir("work")}
	e := w.StartExecutor(flags...)
	task := w.DelegateCopy(e.URL, "echo work > a-made; "+w.UntilResumed())
	task.Says("paused")
	dir := w.Path("work", w.Status("last").ID, "workspace")
	harness.Must(t, harness.Exists(filepath.Join(dir, "a-made"))())
	// FIFOs are not packed, and take a while to remove after the rest.
	harness.Must(t, syscall.Mkfifo(filepath.Join(dir, "z"), 0o600))
	for i := range 5000 {
		harness.Must(t, os.Link(filepath.Join(dir, "z"), filepath.Join(dir, fmt.Sprint("z", i))))
	}
	w.Resume()
	e.KillAt(harness.Absent(filepath.Join(dir, "a-made")))
	w.StartExecutor(flags...)
	if task.Wait() != 0 {
		w.Start("apply", "last").Succeeds()
	}
	harness.Must(t, errors.Join(harness.Holds(w.At("a-lent"), "old")(), harness.Holds(w.At("a-made"), "work\n")()))
}

func TestArchiveDaemonKilledWhilePacking(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "echo old > file; truncate -s 60G sparse")
	task := w.DelegateCopy(w.StartExecutor().URL, "echo new > file", "--max-size", "none", "--max-file-size", "none", "--detach")
	w.Daemon.KillAt(func() error {
		if w.ArchiveFiles() == nil {
			return errors.New("packing has not begun")
		}
		return nil
	})
	w.StartDaemon()
	task.Fails()
	w.Ends(protocol.StateError, protocol.SetupFailed)
	harness.Must(t, harness.Holds(w.At("file"), "old\n")())
	harness.Eventually(t, harness.Absent(filepath.Join(w.Home, "leases", w.Status("last").ID, "sent.zip")))
}

func TestArchiveDaemonKilledWhileTheTaskRuns(t *testing.T) {
	w := harness.NewWorld(t)
	task := w.DelegateCopy(w.StartExecutor().URL, "echo early > first; "+w.UntilResumed()+"; echo late > second")
	task.Says("paused")
	w.Daemon.Kill()
	harness.Put(t, w.At("own"), "owner")
	w.Resume()
	w.StartDaemon()
	w.Ends(protocol.StateCompleted, "")
	harness.Must(t, errors.Join(harness.Holds(w.At("first"), "early\n")(), harness.Holds(w.At("second"), "late\n")(), harness.Holds(w.At("own"), "owner")()))
}

func TestArchiveDaemonKilledWhileApplying(t *testing.T) {
	const edit = `for i in $(seq 100 499); do echo task $i > $i; done; mv moved there; rm 0gone`
	for mode, moment := range map[string]func(*harness.World) func() error{
		"auto":   func(w *harness.World) func() error { return harness.Absent(w.At("0gone")) },
		"staged": func(w *harness.World) func() error { return harness.Holds(w.At("100"), "task 100\n") },
	} {
		t.Run(mode, func(t *testing.T) {
			testenv.SoakUnless(t, mode == "auto")
			w := harness.NewWorld(t)
			harness.NeedRoot(t)
			// An apply of this size waits for all that others have written to its filesystem.
			harness.Must(t, syscall.Mount("none", w.Src, "tmpfs", 0, ""))
			w.AtEnd(func() { _ = syscall.Unmount(w.Src, syscall.MNT_DETACH) })
			for _, dir := range []string{w.Src, w.Mkdir("want")} {
				w.Sh(dir, "for i in $(seq 100 299) moved 0gone; do echo base $i > $i; done")
			}
			w.Sh(w.Path("want"), edit)
			task := w.DelegateCopy(w.StartExecutor().URL, edit, "--snapshot-mode", mode)
			if mode == "staged" {
				task.Succeeds()
				w.Start("apply", "last")
			}
			w.Daemon.KillAt(moment(w))
			w.StartDaemon()
			w.Ends(protocol.StateCompleted, "")
			if conflicts := w.SnapshotIs(protocol.SnapshotApplied).Conflicts; conflicts != nil {
				t.Errorf("conflicts: %v", conflicts)
			}
			harness.Must(t, harness.SameTrees(w.Path("want"), w.Src))
		})
	}
}

func TestArchiveFullDiskLeavesTheResultStaged(t *testing.T) {
	w := harness.NewWorld(t)
	smallDisk(w)
	w.Sh(w.Src, "echo precious > notes; head -c 700K /dev/zero > ballast")
	before := w.Sh(w.Src, harness.ListTree)
	w.DelegateCopy(w.StartExecutor().URL, "mv notes kept; mkdir notes; mv kept notes; head -c 600K /dev/urandom > output").Fails("no space left", "awcp-mount apply")
	if after := w.Sh(w.Src, harness.ListTree); after != before {
		t.Errorf("the source had:\n%s\nand has:\n%s", before, after)
	}
	w.Start("apply", "last").Fails("no space left")
	harness.Must(t, os.Remove(w.At("ballast")))
	w.Start("apply", "last").Succeeds()
	if got := w.Sh(w.Src, "ls -A; cat notes/kept; wc -c < output"); got != "notes\noutput\nprecious\n614400" {
		t.Errorf("the source has:\n%s", got)
	}
}
