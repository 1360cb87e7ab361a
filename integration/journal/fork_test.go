//go:build linux

package journal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// baseHolds is a script for the home that prints the content of all bases.
const baseHolds = "find bases -path '*/content/*' -type f -exec cat {} + | sort | xargs"

func TestForksShareABase(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "mkdir dir; echo kept > dir/kept; echo first > edited; sleep 0.1")
	first := w.Review("cat edited; cp edited seen; " + w.UntilResumed() + "; cat edited dir/kept")
	first.Says("paused")
	firstID := w.Status("last").ID
	w.Sh(w.Src, "echo second > edited; mv dir moved; sleep 0.1")
	if got := w.Review("cat edited moved/kept").Succeeds(); got != "second\nkept\n" {
		t.Errorf("the second fork had %q", got)
	}
	w.Prints(w.Home, baseHolds, "first kept second")
	w.Resume()
	if got := first.Succeeds(); got != "first\npaused\nfirst\nkept\n" {
		t.Errorf("the first fork had %q", got)
	}

	// Each daemon cleans up as it starts.
	cleansTo := func(want string, flags ...string) {
		w.Daemon.Kill()
		w.StartDaemon(flags...)
		harness.Eventually(t, func() error {
			return harness.Holds(w.Path("held"), w.Sh(w.Home, "mkdir -p bases; "+baseHolds+" > ../held")+want+"\n")()
		})
	}
	cleansTo("first kept second", "--retention", "1ms")
	w.Start("discard", firstID).Succeeds()
	cleansTo("kept second")
	cleansTo("", "--retention", "1ms")
}

func TestForkNoticesAChangeThatKeepsSizeAndTime(t *testing.T) {
	w := harness.NewWorld(t)
	for _, content := range []string{"one", "two"} {
		w.Sh(w.Src, "echo "+content+" > file; touch -d @1000000000 file")
		if got := w.Review("cat file").Succeeds(); got != content+"\n" {
			t.Errorf("the fork had %q, and the source %q", got, content)
		}
	}
	w.Review("echo new > file; touch -d @1000000000 file").Succeeds()
	w.Start("apply", "last").Succeeds()
	w.Prints(w.Src, "cat file", "new")
}

func TestForkCopiesWhatGitIgnoresOnlyOnceItIsWritten(t *testing.T) {
	harness.NeedPrograms(t, "git")
	w := harness.NewWorld(t)
	w.Sh(w.Src, `mkdir -p deps/a deps/b build logs inner/out; echo ignored | tee deps/a/read deps/a/edited deps/b/gone build/moved logs/x.log inner/out/file
		printf 'deps/\nbuild/\n*.log\n' > .gitignore; echo out > inner/.gitignore; git init -q --template=; git init -q --template= inner`)
	task := w.Review(`echo task >> deps/a/edited; rm -r deps/b; mv build release; echo task > deps/new; sync .
		` + w.UntilResumed() + `; cat deps/a/read release/moved inner/out/file; ls logs`)
	task.Says("paused")
	if held := w.Sh(w.Home, baseHolds); strings.Contains(held, "ignored") {
		t.Errorf("the base holds %s", held)
	}
	w.Sh(w.Src, "echo rebuilt > build/moved; echo owner | tee logs/late deps/a/late")
	w.Resume()
	if got := task.Succeeds(); got != "paused\nignored\nignored\nignored\nx.log\n" {
		t.Errorf("the task saw %q", got)
	}
	if apply := w.Start("apply", "last"); apply.Wait() != 1 || len(w.SnapshotIs(protocol.SnapshotApplied).Conflicts) != 1 {
		t.Fatalf("want one conflict: %v", apply)
	}
	w.Prints(w.Src, "cat deps/a/edited deps/a/late deps/new build/moved release/moved; ls deps", "ignored\ntask\nowner\ntask\nrebuilt\nignored\na\nnew")
}

func TestForkOfAFolderThatGitIgnoresWhole(t *testing.T) {
	harness.NeedPrograms(t, "git")
	w := harness.NewWorld(t)
	w.Sh(w.Dir, "git init -q; echo '*' > .gitignore; mkdir src/dir; echo frozen | tee src/file src/dir/file")
	w.Review("true").Succeeds()
	w.Prints(w.Home, baseHolds, "frozen frozen")
}

func TestApplyKeepsWhatAFileHasBesideItsContent(t *testing.T) {
	for _, transport := range []string{"mount", "archive"} {
		t.Run(transport, func(t *testing.T) {
			w := harness.NewWorld(t)
			w.Sh(w.Src, "echo old | tee marked linked stored; ln linked ../other; ln stored ../store; truncate -s 5M sparse")
			harness.Must(t, unix.Setxattr(w.At("marked"), "user.note", []byte("kept"), 0))
			check := func(want string) {
				t.Helper()
				w.Prints(w.Src, "cat marked ../other ../store stored; stat -c %h linked; test $(stat -c %b sparse) -lt 1000; tail -c 4 sparse | tr -d '\\0'", want)
				value := make([]byte, 4)
				if _, err := unix.Getxattr(w.At("marked"), "user.note", value); err != nil || string(value) != "kept" {
					t.Errorf("the attribute is %q: %v", value, err)
				}
			}
			w.Delegate(w.StartExecutor().URL, "echo new | tee -a marked linked sparse; sed -i s/old/replaced/ stored", "--review", "--transport", transport).Succeeds()
			w.Start("apply", "last").Succeeds()
			check("old\nnew\nold\nnew\nold\nreplaced\n2\nnew")
			w.Start("undo", "last").Succeeds()
			check("old\nold\nold\nold\n2")
		})
	}
}

func TestApplyMovesWhatTheTaskMoved(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "mkdir dir; echo old > dir/file")
	inode := w.Sh(w.Src, "stat -c %i dir/file")
	w.Review("mv dir moved; ln moved/file link").Succeeds()
	w.Start("apply", "last").Succeeds()
	w.Prints(w.Src, "ls; stat -c %i moved/file link", "link\nmoved\n"+inode+"\n"+inode)
}

func TestReviewOfDeepFolders(t *testing.T) {
	w := harness.NewWorld(t)
	deep := strings.Repeat("d/", 1200)
	w.Sh(w.Src, "mkdir -p "+deep+"; echo old > "+deep+"file")
	w.Review("echo new >> " + deep + "file").Succeeds()
	w.Start("apply", "last").Succeeds()
	w.Prints(w.Src, "cat "+deep+"file", "old\nnew")
}

func TestSourceThatWasMovedOrRestored(t *testing.T) {
	const project = "mkdir sub; echo kept > kept; echo inner > sub/inner; echo old > edited; echo gone > gone"
	const look = "cat edited; ls"
	for name, c := range map[string]struct {
		owner, dir string
		named      bool
	}{
		"moved":    {owner: "mv src elsewhere", dir: "elsewhere", named: true},
		"copied":   {owner: "cp -r src copy", dir: "copy", named: true},
		"restored": {owner: "cp -a src backup; rm -r src; mv backup src", dir: "src"},
	} {
		for _, review := range []string{"--review=false", "--review"} {
			t.Run(name+review, func(t *testing.T) {
				w := harness.NewWorld(t)
				w.Sh(w.Src, project)
				w.Task("echo new > edited; rm gone; echo made > made", review).Succeeds()
				w.Sh(w.Dir, c.owner+"; mkdir unrelated empty; echo old > unrelated/edited; echo mine | tee unrelated/kept unrelated/gone")
				verb := map[string]string{"--review=false": "undo", "--review": "apply"}[review]
				for _, wrong := range []string{"unrelated", "empty"} {
					w.Start(verb, "last", "--in", w.Path(wrong)).Fails("no longer the directory that was lent, or a copy of it")
				}
				w.Prints(w.Dir, "cat unrelated/*; ls empty", "old\nmine\nmine")
				args := []string{verb, "last"}
				if c.named {
					args = append(args, "--in", c.dir+"/")
				}
				dry := w.Start(append(args, "--dry-run")...).Succeeds()
				if source := w.Status("last").Environment.First().Source; source != w.Src || !strings.Contains(dry, w.Path(c.dir)) {
					t.Errorf("the source is %s after a dry run that said:\n%s", source, dry)
				}
				w.Sh(w.Dir, w.Binary+" "+strings.Join(args, " "))
				if verb == "apply" {
					w.Prints(w.Path(c.dir), look, "new\nedited\nkept\nmade\nsub")
					w.Start("undo", "last").Succeeds()
				}
				w.Prints(w.Path(c.dir), look, "old\nedited\ngone\nkept\nsub")
			})
		}
	}
}

// A disk gives the new folder the old one's inode.
func TestNewFolderInTheSourcesPlace(t *testing.T) {
	for verb, review := range map[string]string{"undo": "--review=false", "apply": "--review"} {
		t.Run(verb, func(t *testing.T) {
			w := harness.NewWorld(t)
			w.Sh(w.Src, "echo old > only")
			w.Task("mv only moved", review).Succeeds()
			w.Sh(w.Dir, "rm -r src; mkdir src")
			w.Start(verb, "last").Fails("no longer the directory that was lent", "--in DIR")
			w.Prints(w.Src, "ls -A", "")
		})
	}
}

func TestReviewOutlastsALayerThatCannotBeRead(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	task := w.Review("echo work > a; sync a; " + w.UntilResumed())
	task.Says("paused")
	content := filepath.Join(layerDir(w), "content")
	harness.Must(t, os.Rename(content, content+".away"))
	w.Resume()
	task.Fails("could not be read", "apply")
	w.SnapshotIs(protocol.SnapshotPending)
	w.Start("apply", "last").Fails("content")
	harness.Must(t, os.Rename(content+".away", content))
	w.Start("apply", "last").Succeeds()
	harness.Must(t, harness.Holds(w.At("a"), "work\n")())
}
