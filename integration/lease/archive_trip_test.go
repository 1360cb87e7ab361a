//go:build linux

package lease

import (
	"archive/zip"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestArchiveRoundTrip(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, `mkdir -p empty deep/er old; echo a > tool; chmod 751 tool; echo b > deep/er/file; echo c > old/file
		ln -s tool link; ln -s /nowhere dangling; echo d > "$(printf 'odd\377')"; touch -hd @1000000000.123456789 * deep/er`)
	before := w.Sh(w.Src, harness.ListTree)
	got := w.DelegateCopy(w.StartExecutor().URL, harness.ListTree+`; echo then
		rm -r old; mkdir -m 710 new; echo more >> deep/er/file; chmod 600 tool; ln -sfn deep link; touch -d @1100000000.987654321 empty made
		`+harness.ListTree).Succeeds()
	if want := before + "\nthen\n" + w.Sh(w.Src, harness.ListTree) + "\n"; got != want {
		t.Errorf("the task saw:\n%s\nthe source had:\n%s", got, want)
	}
	w.SnapshotIs(protocol.SnapshotApplied)
	if left := w.ArchiveFiles(); left != nil {
		t.Errorf("left behind: %v", left)
	}
}

func TestArchiveSnapshotModes(t *testing.T) {
	w := harness.NewWorld(t)
	url := w.StartExecutor().URL
	w.Sh(w.Src, "echo old > file; echo same > untouched")
	w.Delegate(url, "echo dropped > file", "--snapshot-mode", "discard").Succeeds()
	w.SnapshotIs(protocol.SnapshotDiscarded)

	w.Delegate(url, "echo unwanted > file", "--snapshot-mode", "staged").Succeeds()
	w.Start("discard", "last").Succeeds()
	w.Start("apply", "last").Fails("discarded already")

	task := w.Delegate(url, "echo new > file", "--snapshot-mode", "staged")
	task.Succeeds()
	task.Says("staged, with 1 change;")
	harness.Must(t, harness.Holds(w.At("file"), "old\n")())
	result, err := zip.OpenReader(w.SnapshotIs(protocol.SnapshotPending).LocalPath)
	harness.Must(t, err)
	defer result.Close()
	if slices.ContainsFunc(result.File, func(f *zip.File) bool { return strings.Contains(f.Name, "untouched") }) {
		t.Error("an unchanged file came back")
	}
	w.KillDaemon()
	w.Start("apply", "last").Succeeds()
	harness.Must(t, harness.Holds(w.At("file"), "new\n")())
	w.Start("apply", "last").Fails("applied already")
}

func TestArchiveConflictsAreKeptAndReported(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "for f in both deleted owners tasks; do echo base > $f; done")
	task := w.DelegateCopy(w.StartExecutor().URL, "echo task | tee both > tasks; rm deleted; "+w.UntilResumed())
	task.Says("paused")
	w.Sh(w.Src, "echo owner | tee deleted > owners; printf 'owner\\0' > both")
	w.Resume()
	task.Fails(`conflict: the task deleted "deleted"`)
	saved := task.Says(`both changed "both" in workspace; the task's version is "(.*)"`)
	if got := w.Sh(w.Src, "grep -ar . | tr -d '\\0' | sort"); got != saved+":task\nboth:owner\ndeleted:owner\nowners:owner\ntasks:task" {
		t.Errorf("the source has:\n%s", got)
	}
	w.Start("status", "last").Says("Conflict .*" + saved)
}

func TestArchiveAdmission(t *testing.T) {
	w := harness.NewWorld(t)
	url := w.StartExecutor().URL
	w.Sh(w.Src, "mkdir many; touch many/1 many/2 many/3; truncate -s 3K big; truncate -s 2K less")
	w.DelegateCopy(url, "true", "--max-size", "4KiB").Fails(`"workspace/big" (3.0 KiB), "workspace/less"`, "--max-size")
	w.DelegateCopy(url, "true", "--max-files", "4").Fails(`biggest are "workspace/many" (3)`, "--max-files")
	w.DelegateCopy(url, "true", "--max-file-size", "2KiB").Fails(`biggest are "workspace/big" (3.0 KiB)`, "--max-file-size")
	w.Ends(protocol.StateError, protocol.WorkspaceTooLarge)
	w.DelegateCopy(url, "true", "--max-size", "5KiB", "--max-files", "5", "--max-file-size", "3KiB").Succeeds()
	w.Delegate(url, "true", "--transport", "mount", "--max-files", "4").Fails("workspace/many")

	for i := range 10_000 {
		harness.Must(t, os.Link(w.At("many/1"), w.At(fmt.Sprint("many/n", i))))
	}
	w.DelegateCopy(url, "true").Fails("10,005 files, and the limit is 10,000")
	w.Sh(w.Src, "truncate -s 51M big less")
	w.DelegateCopy(url, "true").Fails("larger than 50 MiB", "workspace/less")
	w.DelegateCopy(url, "true", "--max-file-size", "none").Fails("102 MiB, and the limit is 100 MiB")
	w.Delegate(url, "true", "--transport", "mount").Succeeds()
}

func TestArchiveIsOfferedWithoutFUSE(t *testing.T) {
	harness.NeedRoot(t)
	harness.NeedPrograms(t, "unshare")
	w := harness.NewWorld(t)
	url := w.Launch(w.Command("unshare", "--mount", "sh", "-ec", `mount -t tmpfs none /dev; mknod -m 666 /dev/null c 1 3; exec "$@"`, "sh",
		w.Binary, "executor", "--listen", "127.0.0.1:0", "--", "sh", "-e")).Says(`listening at (\S+)`)
	task := w.Delegate(url, "echo done > file")
	task.Succeeds()
	task.Says("using the transport archive")
	harness.Must(t, harness.Holds(w.At("file"), "done\n")())
	w.Delegate(url, "true", "--transport", "mount").Fails("FUSE is missing", "transport archive")
	w.Ends(protocol.StateError, protocol.DepMissing)
}

func TestArchiveClosedFilesOfUnprivilegedUsers(t *testing.T) {
	t.Parallel()
	t.Run("in a view", func(t *testing.T) { closeFilesAsNobody(t, ".") })
	// Only without a view is the folder above the workspace the executor's own.
	t.Run("no sandbox", func(t *testing.T) { closeFilesAsNobody(t, ".. .", "--no-sandbox") })
}

func closeFilesAsNobody(t *testing.T, folders string, executorFlags ...string) {
	harness.NeedRoot(t)
	w := harness.NewBareWorld(t)
	harness.Must(t, os.Chown(w.Src, harness.Owner, harness.Owner))
	w.Become(harness.Nobody)
	url, token, executorHome := w.StartExecutor(executorFlags...).URL, w.Sh(w.Home, "cat executor.token"), w.Home
	w.Become(harness.Owner)
	w.StartDaemon()
	w.Sh(w.Src, "umask 022; mkdir cache stale; echo old | tee cache/f stale/f edited > hidden; chmod 555 cache stale")
	w.Delegate(url, `umask 022; mkdir shut; echo task | tee shut/f secret hidden edited > cache/f; touch -d @1 secret; chmod u+w stale; rm -r stale; chmod 0 shut/f shut secret `+folders,
		"--token", token, "--snapshot-mode", "staged").Succeeds()
	// The owner has closed two files and edited one of them. The third is as an apply that was cut short leaves it.
	w.Sh(w.Src, "echo own > edited; chmod 0 edited hidden; echo task > secret; touch -d @1 secret; chmod 0 secret")
	if apply := w.Start("apply", "last"); apply.Wait() != 1 || len(w.SnapshotIs(protocol.SnapshotApplied).Conflicts) != 1 {
		t.Fatalf("want one conflict: %v", apply)
	}
	w.User = nil
	got := w.Sh(w.Src, `find . -mindepth 1 -printf '%P %m\n' | sed 's/conflict-[0-9a-f]*/conflict/' | sort; cat cache/f shut/f secret hidden edited*`)
	if got != "cache 555\ncache/f 644\nedited 0\nedited.awcp-conflict 644\nhidden 0\nsecret 0\nshut 0\nshut/f 0\ntask\ntask\ntask\ntask\nown\ntask" {
		t.Errorf("the source has:\n%s", got)
	}
	if left := w.Sh(executorHome, "find . -name workspace"); left != "" {
		t.Errorf("the executor has left %s", left)
	}
}
