//go:build linux

package journal

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func TestJournalLogAndSummary(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "echo old | tee edited moved zapped guarded")
	task := w.Task("mkdir added; echo x >> edited; mv moved there; rm zapped; ! rm guarded", "--protect", "guarded")
	task.Succeeds()
	task.Says(`1 deleted, 1 modified, 1 renamed, 1 added\n +deleted +zapped\n`)
	var got []string
	for _, e := range w.Entries() {
		if got = append(got, fmt.Sprintf("%s %s %s %t", e.Actor, e.Action, e.Path, e.Refused)); e.Time.IsZero() {
			t.Errorf("no time in %+v", e)
		}
	}
	want := []string{"task create added false", "task write edited false", "task rename moved false", "task remove zapped false", "task remove guarded true", "task end  false"}
	if !slices.Equal(got, want) {
		t.Errorf("the log is %q, want %q", got, want)
	}
}

func TestJournalFollow(t *testing.T) {
	s := harness.NewWorld(t).ShareAndMount(harness.Sharing{})
	follow := s.Start("log", "last", "--follow")
	for _, name := range []string{"early", "late"} {
		s.Sh(s.Mnt, "mkdir "+name)
		follow.Says("create +" + name)
	}
	s.Mount.Stop()
	s.Share.Stop()
	if got, want := follow.Succeeds(), s.Start("log", "last").Succeeds(); got != want {
		t.Errorf("followed:\n%s\nthe log is:\n%s", got, want)
	}
}

func TestJournalDamageIsFound(t *testing.T) {
	for name, damage := range map[string]func(chain []byte) []byte{
		"path":      func(chain []byte) []byte { return bytes.Replace(chain, []byte("second"), []byte("sec0nd"), 1) },
		"data":      func(chain []byte) []byte { return bytes.Replace(chain, []byte("precious"), []byte("worthles"), 1) },
		"truncated": func(chain []byte) []byte { return chain[:len(chain)/2] },
		"emptied":   func([]byte) []byte { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorld(t)
			w.Sh(w.Src, "echo precious > first; echo old > second")
			before := harness.Portray(t, w.Src)
			w.Task("echo task > first; echo task > second").Succeeds()
			w.Start("log", "last", "--verify").Succeeds()
			path := chainFile(w)
			chain, err := os.ReadFile(path)
			harness.Must(t, err)
			harness.Must(t, os.WriteFile(path, damage(chain), 0o600))

			w.Start("log", "last", "--verify").Fails("journal")
			if undo := w.Start("undo", "last"); undo.Wait() == 0 {
				w.Shows(w.Src, before, "after an undo that claims success")
			}
			if first := w.Sh(w.Src, "cat first"); first != "task" && first != "precious" {
				t.Errorf("the undo wrote %q", first)
			}
			if verify := w.Start("log", "last", "--verify"); verify.Wait() == 0 {
				t.Errorf("the undo has covered the damage up: %v", verify)
			}
		})
	}
}

func TestJournalPatchApplies(t *testing.T) {
	harness.NeedPrograms(t, "git")
	w := harness.NewWorld(t)
	w.Sh(w.Src, variedTree)
	patched := copySource(w, "patched")
	w.Task(variedTask).Succeeds()
	harness.Put(t, w.Path("patch"), w.Start("diff", "last").Succeeds())
	w.Sh(patched, "git apply ../patch")
	// A patch has no empty directories, and only one bit of a mode.
	const look = `find . ! -type d -printf '%p %y %l\n' | sort; find . -type f -perm -100; find . -type f -exec cksum {} + | sort`
	w.Prints(patched, look, w.Sh(w.Src, look))
	if stat := w.Start("diff", "last", "--stat", "text").Succeeds(); !strings.HasPrefix(stat, " text | 1 +\n 1 file changed") {
		t.Errorf("the stat is:\n%s", stat)
	}
}

func TestJournalDamageToARemovedFileIsFound(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("file"), "precious")
	w.Task("rm file").Succeeds()
	w.Sh(filepath.Dir(chainFile(w)), "f=$(grep -rl precious .); touch -r $f ../then; sed s/precious/worthles/ $f > ../new; cat ../new > $f; touch -r ../then $f")
	w.Start("log", "last", "--verify").Fails("journal")
}
