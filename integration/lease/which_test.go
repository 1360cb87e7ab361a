//go:build linux

package lease

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// lend runs a script in a folder of the world, and returns the lease's id.
func lend(w *harness.World, dir, script string, flags ...string) string {
	w.T.Helper()
	w.StartIn(dir, slices.Concat([]string{"run", "."}, flags, []string{"--", "sh", "-ec", script})...).Succeeds()
	return w.Status("last").ID
}

// means checks which lease an ID is for someone in a folder of the world.
func means(w *harness.World, dir, id, want string) {
	w.T.Helper()
	var lease protocol.Delegation
	harness.Must(w.T, json.Unmarshal([]byte(w.StartIn(dir, "status", "--json", id).Succeeds()), &lease))
	if lease.ID != want {
		w.T.Errorf("in %s, %q is the lease of %s, %s; want %s", dir, id, lease.Environment.First().Source, lease.ID, want)
	}
}

func TestLastStaysInItsProject(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Dir, `for r in one one/nested two unlent; do git init -q $r; done; mkdir -p one/lib one/docs plain/deep above/app; ln -s one/docs link; echo a > unlent/own`)
	lend(w, "one", "touch older")
	one, plain, app := lend(w, "one/lib", "touch scratch", "--name", "lib"), lend(w, "plain", "true"), lend(w, "above/app", "true")
	nested := lend(w, "one/nested", "true")
	w.Start("run", "two", "reference=one:ro", "--", "touch", "important").Succeeds()
	two := w.Status("last").ID
	for dir, want := range map[string]string{
		"one": one, "one/lib": one, "one/docs": one, "one/.git": one, "link": one, "one/nested": nested,
		"two": two, "plain": plain, "plain/deep": plain, "above": app, "src": two,
	} {
		means(w, dir, "last", want)
	}
	means(w, "one", two[len(protocol.IDPrefix):][:8], two)
	for _, command := range [][]string{
		{"status"}, {"diff"}, {"log"}, {"undo"}, {"apply"}, {"discard"}, {"cancel"}, {"renew"}, {"recover"}, {"pause"}, {"resume"}, {"ui"},
		{"export", "--output", "bundle"}, {"delegate", "--continue"},
	} {
		w.StartIn("unlent", append(command, "last")...).Fails(`no lease "last" in the project`, two)
	}
	w.StartIn("unlent", "checkpoint", "last", "here").Fails("in the project")
	w.StartIn("unlent", "forward", "last", "80").Fails("in the project")
	w.StartIn("unlent", "undo", two[len(protocol.IDPrefix):][:1]).Fails("in the project")
	w.StartIn("unlent", "undo", "lib", "--in", ".").Fails("no longer the directory that was lent")
	w.StartIn("link", "undo", "last").Succeeds()
	w.Prints(w.Dir, "echo one/lib/* one/older two/*", "one/lib/* one/older two/important")
}

func TestLastFollowsAMovedProject(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Dir, "git init -q old; seq 9 > old/file")
	id := lend(w, "old", "echo more >> file")
	w.Sh(w.Dir, "mv old new")
	w.StartIn("new", "undo", "last", "--in", ".").Succeeds()
	w.Prints(w.Dir, "tail -1 new/file", "9")
	means(w, "new", "last", id)
}

func TestNamesStandForIDs(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Dir, "for r in one two unlent; do git init -q $r; done")
	one := lend(w, "one", "touch a", "--review", "--name", " Fix ")
	means(w, "src", "fix", one)
	two := lend(w, "two", "touch b", "--name", "fix")
	w.KillDaemon()
	means(w, "one", "FIX ", one)
	means(w, "two", "fix", two)
	w.StartIn("unlent", "undo", "fix").Fails("in the project", two)
	w.Start("undo", "fix").Fails("several projects")

	w.StartIn("one", "run", "--name", "fix", ".", "--", "true").Fails("taken", one, "staged")
	w.StartIn("one", "apply", "fix").Succeeds()
	w.Prints(w.Dir, "ls one", "a")
	share := w.StartIn("one", "share", "--name", "fix", "--ticket", w.Path("ticket"), ".")
	harness.Eventually(t, harness.Exists(w.Path("ticket")))
	means(w, "one", "fix", w.Status("last").ID)
	w.StartIn("one", "run", "--name", "fix", ".", "--", "true").Fails("taken", "still running")
	share.Stop()

	// This name is also how another lease's id begins.
	digits := two[len(protocol.IDPrefix):][:6]
	w.StartIn("one", "delegate", ".", "--name", digits, "--peer", w.StartExecutor().URL, "--prompt", "true").Succeeds()
	means(w, "one", digits, w.Status("last").ID)
	means(w, "one", protocol.IDPrefix+digits, two)

	for _, name := range []string{"", "LAST", "dlg_1", "-x", "a b", "a/b", "\x1b[2J"} {
		p := w.Start("run", "--name", name, w.Src, "--", "true")
		if p.Fails("cannot name a lease"); p.Wait() != 2 {
			t.Errorf("want status 2 of %v", p)
		}
	}
}
