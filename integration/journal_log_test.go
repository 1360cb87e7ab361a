//go:build linux

package integration

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestJournalLogAndSummary(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "echo old | tee edited moved zapped guarded")
	task := w.task("mkdir added; echo x >> edited; mv moved there; rm zapped; ! rm guarded", "--protect", "guarded")
	task.succeeds()
	task.says(`1 deleted, 1 modified, 1 renamed, 1 added\n +deleted +zapped\n`)
	var got []string
	for _, e := range w.entries() {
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
	s := newWorld(t).shareAndMount(sharing{})
	follow := s.start("log", "last", "--follow")
	for _, name := range []string{"early", "late"} {
		s.sh(s.mnt, "mkdir "+name)
		follow.says("create +" + name)
	}
	s.mount.stop()
	s.share.stop()
	if got, want := follow.succeeds(), s.start("log", "last").succeeds(); got != want {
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
			w := newWorld(t)
			w.sh(w.src, "echo precious > first; echo old > second")
			before := portray(t, w.src)
			w.task("echo task > first; echo task > second").succeeds()
			w.start("log", "last", "--verify").succeeds()
			path := w.chain()
			chain, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, damage(chain), 0o600))

			w.start("log", "last", "--verify").fails("journal")
			if undo := w.start("undo", "last"); undo.wait() == 0 {
				w.shows(w.src, before, "after an undo that claims success")
			}
			if first := w.sh(w.src, "cat first"); first != "task" && first != "precious" {
				t.Errorf("the undo wrote %q", first)
			}
			if verify := w.start("log", "last", "--verify"); verify.wait() == 0 {
				t.Errorf("the undo has covered the damage up: %v", verify)
			}
		})
	}
}

func TestJournalPatchApplies(t *testing.T) {
	needPrograms(t, "git")
	w := newWorld(t)
	w.sh(w.src, variedTree)
	patched := w.copySource("patched")
	w.task(variedTask).succeeds()
	put(t, w.path("patch"), w.start("diff", "last").succeeds())
	w.sh(patched, "git apply ../patch")
	// A patch has no empty directories, and only one bit of a mode.
	const look = `find . ! -type d -printf '%p %y %l\n' | sort; find . -type f -perm -100; find . -type f -exec cksum {} + | sort`
	w.prints(patched, look, w.sh(w.src, look))
	if stat := w.start("diff", "last", "--stat", "text").succeeds(); !strings.HasPrefix(stat, " text | 1 +\n 1 file changed") {
		t.Errorf("the stat is:\n%s", stat)
	}
}

func TestJournalDamageToARemovedFileIsFound(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("file"), "precious")
	w.task("rm file").succeeds()
	w.sh(filepath.Dir(w.chain()), "f=$(grep -rl precious .); touch -r $f ../then; sed s/precious/worthles/ $f > ../new; cat ../new > $f; touch -r ../then $f")
	w.start("log", "last", "--verify").fails("journal")
}
