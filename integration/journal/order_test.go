//go:build linux

package journal

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestJournalRefusesTheWrongOrder(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "echo base | tee shared own")
	before := harness.Portray(t, w.Src)
	w.Task("echo first | tee shared own").Succeeds()
	first := w.Status("last").ID
	w.Task("sed -i s/first/second/ shared").Succeeds()
	second, after := w.Status("last").ID, harness.Portray(t, w.Src)
	w.Start("undo", first).Fails("undo " + second)
	w.Shows(w.Src, after, "after a refused undo")
	w.Start("undo", second).Succeeds()
	w.Start("undo", first).Succeeds()
	w.Shows(w.Src, before, "after both undos")
}

func TestJournalLeasesOverlapOnOneFile(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	harness.Put(t, w.At("f"), "base\n")
	running := w.Task("echo first > f; sync f; echo written; " + w.Until("done"))
	running.Says("written")
	first := w.Status("last").ID
	w.Task("echo second > f").Succeeds()
	second := w.Status("last").ID
	var entries []protocol.Entry
	harness.Eventually(t, func() error {
		log := w.Start("log", first, "--json").Succeeds()
		harness.Must(t, json.Unmarshal([]byte("["+strings.ReplaceAll(strings.TrimSpace(log), "\n", ",")+"]"), &entries))
		if !slices.ContainsFunc(entries, func(e protocol.Entry) bool { return e.Lease == second && e.Actor == protocol.ActorTask }) {
			return fmt.Errorf("the other lease is not in %+v", entries)
		}
		return nil
	})
	w.Signal("done")
	running.Succeeds()
	running.Says("the lease " + second + " overwrote")
	w.Start("undo", first).Fails(second)
	w.Start("undo", second).Succeeds()
	w.Start("undo", first).Succeeds()
	w.Prints(w.Src, "cat f", "base")
	if log := w.Start("log", first).Succeeds(); regexp.MustCompile(`owner +change`).MatchString(log) {
		t.Errorf("the log blames the owner:\n%s", log)
	}
}

func TestJournalUndoesAnAppliedRenameWithItsEdit(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "seq 40 > old")
	w.Review("mv old new; sed -i s/^20$/X/ new").Succeeds()
	w.Start("diff", "last").Says("rename from old\n")
	w.Start("apply", "last").Succeeds()
	w.Start("undo", "last", "new").Succeeds()
	w.Prints(w.Src, "ls; seq 40 | cmp - old", "old")
}
