//go:build linux

package integration

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func (w *world) delegateCopy(url, script string, flags ...string) *process {
	w.t.Helper()
	return w.delegate(url, script, append([]string{"--transport", "archive"}, flags...)...)
}

// archivePause holds a task until archiveResume.
func (w *world) archivePause() string {
	return "echo paused; until test -e " + w.path("resume") + "; do sleep 0.02; done"
}

func (w *world) archiveResume() { put(w.t, w.path("resume"), "") }

// snapshotIs checks the last lease's snapshot.
func (w *world) snapshotIs(status protocol.SnapshotStatus) protocol.Snapshot {
	w.t.Helper()
	lease := w.status("last")
	if len(lease.Snapshots) != 1 || lease.Snapshots[0].Status != status {
		w.t.Fatalf("the snapshots are %+v (%v), want one that is %s", lease.Snapshots, lease.Error, status)
	}
	return lease.Snapshots[0]
}

// archiveFiles returns the ZIP files that the daemon holds.
func (w *world) archiveFiles() []string {
	found, _ := filepath.Glob(filepath.Join(w.home, "leases", "*", "*.zip"))
	return found
}

const archiveListing = `find . -mindepth 1 -printf '%p %M %T@ %l\n' | sort; find . -type f -exec cksum {} + | sort`

func TestArchiveRoundTrip(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, `mkdir -p empty deep/er old; echo a > tool; chmod 751 tool; echo b > deep/er/file; echo c > old/file
		ln -s tool link; ln -s /nowhere dangling; echo d > "$(printf 'odd\377')"; touch -hd @1000000000.123456789 * deep/er`)
	before := w.sh(w.src, archiveListing)
	got := w.delegateCopy(w.startExecutor().url, archiveListing+`; echo then
		rm -r old; mkdir -m 710 new; echo more >> deep/er/file; chmod 600 tool; ln -sfn deep link; touch -d @1100000000.987654321 empty made
		`+archiveListing).succeeds()
	if want := before + "\nthen\n" + w.sh(w.src, archiveListing) + "\n"; got != want {
		t.Errorf("the task saw:\n%s\nthe source had:\n%s", got, want)
	}
	w.snapshotIs(protocol.SnapshotApplied)
	if left := w.archiveFiles(); left != nil {
		t.Errorf("left behind: %v", left)
	}
}

func TestArchiveSnapshotModes(t *testing.T) {
	w := newWorld(t)
	url := w.startExecutor().url
	w.sh(w.src, "echo old > file; echo same > untouched")
	w.delegate(url, "echo dropped > file", "--snapshot-mode", "discard").succeeds()
	w.snapshotIs(protocol.SnapshotDiscarded)

	w.delegate(url, "echo unwanted > file", "--snapshot-mode", "staged").succeeds()
	w.start("discard", "last").succeeds()
	w.start("apply", "last").fails("discarded already")

	task := w.delegate(url, "echo new > file", "--snapshot-mode", "staged")
	task.succeeds()
	task.says("staged, with 1 change;")
	must(t, holds(w.at("file"), "old\n")())
	result, err := zip.OpenReader(w.snapshotIs(protocol.SnapshotPending).LocalPath)
	must(t, err)
	defer result.Close()
	if slices.ContainsFunc(result.File, func(f *zip.File) bool { return strings.Contains(f.Name, "untouched") }) {
		t.Error("an unchanged file came back")
	}
	w.killDaemon()
	w.start("apply", "last").succeeds()
	must(t, holds(w.at("file"), "new\n")())
	w.start("apply", "last").fails("applied already")
}

func TestArchiveConflictsAreKeptAndReported(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "for f in both deleted owners tasks; do echo base > $f; done")
	task := w.delegateCopy(w.startExecutor().url, "echo task | tee both > tasks; rm deleted; "+w.archivePause())
	task.says("paused")
	w.sh(w.src, "echo owner | tee both deleted > owners")
	w.archiveResume()
	task.succeeds()
	task.says(`conflict: the task deleted "deleted"`)
	saved := task.says(`both changed "both" in workspace; the task's version is "(.*)"`)
	if got := w.sh(w.src, "grep -r . | sort"); got != saved+":task\nboth:owner\ndeleted:owner\nowners:owner\ntasks:task" {
		t.Errorf("the source has:\n%s", got)
	}
	w.start("status", "last").says("Conflict .*" + saved)
}

func TestArchiveAdmission(t *testing.T) {
	w := newWorld(t)
	url := w.startExecutor().url
	w.sh(w.src, "mkdir many; touch many/1 many/2 many/3; truncate -s 3K big; truncate -s 2K less")
	w.delegateCopy(url, "true", "--max-size", "4KiB").fails(`"workspace/big" (3.0 KiB), "workspace/less"`, "--max-size")
	w.delegateCopy(url, "true", "--max-files", "4").fails(`biggest are "workspace/many" (3)`, "--max-files")
	w.delegateCopy(url, "true", "--max-file-size", "2KiB").fails(`biggest are "workspace/big" (3.0 KiB)`, "--max-file-size")
	w.ends(protocol.StateError, protocol.WorkspaceTooLarge)
	w.delegateCopy(url, "true", "--max-size", "5KiB", "--max-files", "5", "--max-file-size", "3KiB").succeeds()
	w.delegate(url, "true", "--transport", "mount", "--max-files", "4").fails("workspace/many")

	for i := range 10_000 {
		must(t, os.Link(w.at("many/1"), w.at(fmt.Sprint("many/n", i))))
	}
	w.delegateCopy(url, "true").fails("10,005 files, and the limit is 10,000")
	w.sh(w.src, "truncate -s 51M big less")
	w.delegateCopy(url, "true").fails("larger than 50 MiB", "workspace/less")
	w.delegateCopy(url, "true", "--max-file-size", "none").fails("102 MiB, and the limit is 100 MiB")
	w.delegate(url, "true", "--transport", "mount").succeeds()
}

func TestArchiveIsOfferedWithoutFUSE(t *testing.T) {
	needRoot(t)
	needPrograms(t, "unshare")
	w := newWorld(t)
	url := w.launch(w.command("unshare", "--mount", "sh", "-ec", `mount -t tmpfs none /dev; mknod -m 666 /dev/null c 1 3; exec "$@"`, "sh",
		w.binary, "executor", "--listen", "127.0.0.1:0", "--", "sh", "-e")).says(`listening at (\S+)`)
	task := w.delegate(url, "echo done > file")
	task.succeeds()
	task.says("using the transport archive")
	must(t, holds(w.at("file"), "done\n")())
	w.delegate(url, "true", "--transport", "mount").fails("FUSE is missing", "transport archive")
	w.ends(protocol.StateError, protocol.DepMissing)
}

func TestArchiveClosedFilesOfUnprivilegedUsers(t *testing.T) {
	needRoot(t)
	w := newBareWorld(t)
	must(t, os.Chown(w.src, usersDelegator, usersDelegator))
	usersBecome(w, usersExecutor)
	url, token, executorHome := w.startExecutor().url, w.sh(w.home, "cat executor.token"), w.home
	usersBecome(w, usersDelegator)
	w.startDaemon()
	w.sh(w.src, "umask 022; mkdir cache stale; echo old | tee cache/f stale/f > hidden; chmod 555 cache stale")
	w.delegate(url, `umask 022; mkdir shut; echo task | tee shut/f secret hidden > cache/f; touch -d @1 secret; chmod u+w stale; rm -r stale; chmod 0 shut/f shut secret .. .`,
		"--token", token, "--snapshot-mode", "staged").succeeds()
	// The owner has closed one file, and the other is as an apply that was cut short leaves it.
	w.sh(w.src, "chmod 0 hidden; echo task > secret; touch -d @1 secret; chmod 0 secret")
	w.start("apply", "last").succeeds()
	w.user = nil
	got := w.sh(w.src, `find . -mindepth 1 -printf '%P %m\n' | sed 's/conflict-[0-9a-f]*/conflict/' | sort; cat cache/f shut/f secret hidden*`)
	if got != "cache 555\ncache/f 644\nhidden 0\nhidden.awcp-conflict 644\nsecret 0\nshut 0\nshut/f 0\ntask\ntask\ntask\nold\ntask" {
		t.Errorf("the source has:\n%s", got)
	}
	if left := w.sh(executorHome, "find . -name workspace"); left != "" {
		t.Errorf("the executor has left %s", left)
	}
}
