//go:build linux

package lease

import (
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func listed(w *harness.World, name, state string) {
	w.T.Helper()
	w.Start("list").Says(`(?m)^dlg_\w+ +` + name + ` +` + state + `  `)
}

func TestListSaysWhatBecameOfTheWork(t *testing.T) {
	w := harness.NewWorld(t)
	w.Task("touch a b", "--name", "live").Succeeds()
	w.Review("touch c d", "--name", "fork").Succeeds()
	w.Review("echo task > e; exit 1", "--name", "failed").Fails()
	listed(w, "live", "completed")
	listed(w, "fork", "staged")
	listed(w, "failed", "error, staged")
	harness.Put(t, w.At("e"), "owner")
	w.Start("apply", "failed").Wait()
	listed(w, "failed", "error, conflicted")
	for _, step := range [][2]string{
		{"undo live --dry-run", "completed"}, {"undo live a", "partly undone"}, {"undo live", "undone"}, {"undo live --to end", "completed"},
		{"apply fork c", "partly applied"}, {"undo fork", "partly applied"}, {"apply fork", "partly undone"},
		{"undo fork --to end", "applied"}, {"undo fork", "undone"},
	} {
		args := strings.Fields(step[0])
		w.Start(args...).Succeeds()
		listed(w, args[1], step[1])
	}
	w.KillDaemon()
	if lease := w.Status("fork"); lease.State != protocol.StateCompleted || lease.Work != protocol.WorkUndone {
		t.Errorf("the state is %q, and the work %q", lease.State, lease.Work)
	}
}

func TestListFiltersByFolder(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Dir, "mkdir -p code/one/deep code/one-more; ln -s code/one link")
	lend(w, "code/one", "true")
	lend(w, "code/one-more", "true")
	w.Sh(w.Dir, "rmdir code/one-more")
	for dir, want := range map[string]int{"code": 2, "code/one/": 1, "code/one/deep": 1, "link": 1, "code/one-more": 1, "src": 0} {
		if list := w.Start("list", dir).Succeeds(); strings.Count(list, protocol.IDPrefix) != want {
			t.Errorf("want %d leases in %s, have\n%s", want, dir, list)
		}
	}
	w.Start("list", "code/one/typo").Fails("no folder")
}

func TestDiscardTakesSeveral(t *testing.T) {
	w := harness.NewWorld(t)
	for _, name := range []string{"a", "b", "c"} {
		w.Review("touch "+name, "--name", name).Succeeds()
	}
	w.Start("discard", "a", "nonesuch").Fails("nonesuch")
	w.Start("apply", "a").Succeeds()
	w.Start("discard", "b", "a", "c", "last").Fails("applied already", "awcp-mount undo")
	listed(w, "a", "applied")
	listed(w, "b", "discarded")
	listed(w, "c", "discarded")
	w.Start("discard", "b", "c").Succeeds()
	w.Prints(w.Src, "ls", "a")
}
