//go:build linux

package lease

import (
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func TestLocalFoldersOfADelegatedTask(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At(".awcprules"), "\ufeffLocal  node_modules/ \r\n")
	harness.Put(t, w.At("node_modules/theirs"), "the owner's")
	url := w.StartExecutor().URL
	const script = `test ! -e node_modules; test ! -e target; mkdir node_modules target; echo built | tee node_modules/dep target/out >> result
		tr -d ' \n' < "$AWCP_MANIFEST" | grep '"local":\[.*"node_modules/","target"]'`
	w.Delegate(url, script, "--local", "target").Succeeds()
	w.Start("delegate", "--continue", "last", "--prompt", script+"; exit").Succeeds() // the shell must not read on into the handoff
	w.Delegate(url, script, "--local", "target", "--review").Succeeds()
	w.Start("apply", "last").Succeeds()
	w.Prints(w.Src, "find . -mindepth 1 | sort; cat result", "./.awcprules\n./node_modules\n./node_modules/theirs\n./result\nbuilt\nbuilt\nbuilt")
	harness.Eventually(t, w.KeepsLocally(0))

	for _, flags := range [][]string{{"--transport", "archive"}, {"--transport", "sshfs"}} {
		w.Refuses(w.Delegate(url, "true", flags...), "only the transport mount can keep folders local", "drop --local")
	}
}

func TestLocalFoldersInAReadOnlyLease(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("pkg/code"), "code")
	before := harness.Portray(t, w.Src)
	task := w.Task(`mkdir pkg/target; cp pkg/code pkg/target/out; cat pkg/target/out
		for change in 'touch new' 'mkdir new' 'rm pkg/code' 'mv pkg other' 'chmod 777 pkg/code' 'tee pkg/code' 'tee -a pkg/code'; do
			echo x | $change 2>&1 | grep -q 'Read-only file system' || { echo "$change" >&2; exit 1; }
		done; cat pkg/code`, "--read-only", "--local", "target")
	if got := task.Succeeds(); got != "codecode" {
		t.Errorf("the task printed %q", got)
	}
	w.Shows(w.Src, before, "after the lease")
}

func TestLocalContentIsOutOfTheTasksReach(t *testing.T) {
	harness.NeedLandlock(t)
	w := harness.NewWorld(t)
	script := `mkdir target; echo built > target/out; ls "` + w.Home + `/local"`
	w.Task(script, harness.LocalFlags...).Fails("/local': No such file")
	w.Task(script, append([]string{"--landlock-only"}, harness.LocalFlags...)...).Fails("Permission denied")
}

func TestLocalFoldersLeaveGitAlone(t *testing.T) {
	harness.NeedPrograms(t, "git")
	w := harness.NewWorld(t)
	for _, name := range []string{"one/src/build/gen.go", "one/tools/build", "two/code"} {
		harness.Put(t, w.At(name), "code")
	}
	w.Sh(w.Src, `for r in one two; do git init -q $r; git -C $r add .; git -C $r commit -qm first; done
		git -C two update-index --add --cacheinfo 160000,$(git -C one rev-parse HEAD),vendor`)
	lend := func(dir, pattern string) *harness.Process {
		return w.Start("run", w.At(dir), "--local", pattern, "--", "true")
	}
	w.Refuses(lend("one", " Build/ "), `"src/build/gen.go", which git tracks`, "narrow the pattern")
	w.Refuses(lend("one/src", "build"), `"build/gen.go", which git tracks`)
	w.Refuses(lend(".", "build"), `"one/src/build/gen.go", which git tracks`)
	w.Refuses(lend("two", "vendor"), `"vendor", which git tracks`)
	for _, pattern := range []string{".git", ".*", "*", "two/.git/objects"} {
		w.Refuses(lend(".", pattern), "matches .git")
	}
	w.Refuses(lend(".", "../out"), "is not a pattern inside the lent directory")

	w.Task("cd one; git checkout -qb build/fix; echo more >> src/build/gen.go; git commit -qam second; mkdir build", "--local", "build", "--local", "!/one/src/build").Succeeds()
	if got := w.Sh(w.At("one"), "git fsck; git log --format=%s build/fix; ls"); !strings.HasSuffix(got, "second\nfirst\nsrc\ntools") {
		t.Errorf("at the source: %s", got)
	}
}

func TestLocalContentIsRemovedAfterACrash(t *testing.T) {
	harness.DetectRaces(t)
	const script = "mkdir target; echo built > target/out; echo ready >&2; exec sleep 600"
	t.Run("run", func(t *testing.T) {
		w := harness.NewWorld(t)
		killed, living := w.Task(script, harness.LocalFlags...), w.Task(script, harness.LocalFlags...)
		killed.Says("ready")
		living.Says("ready")
		killed.Kill()
		harness.Must(t, w.KeepsLocally(2)())
		w.Task("true").Succeeds()
		harness.Must(t, w.KeepsLocally(1)())
	})
	t.Run("executor", func(t *testing.T) {
		w := harness.NewWorld(t)
		address := harness.FreeAddress()
		e := w.StartExecutor("--listen", address)
		task := w.Delegate(e.URL, script, harness.LocalFlags...)
		task.Says("ready")
		e.Kill()
		harness.Must(t, w.KeepsLocally(1)())
		w.StartExecutor("--listen", address)
		harness.Must(t, w.KeepsLocally(0)())
		task.Fails("the executor was killed")
	})
}

func TestLocalFoldersOutliveTheDaemon(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	s := w.ShareAndMount(harness.Sharing{ShareFlags: harness.LocalFlags})
	s.Sh(s.Mnt, "mkdir -p app/target; echo built > app/target/out; sync .")
	w.KillDaemon()
	s.Sh(s.Mnt, "echo more >> app/target/out; sync app/target/out")
	s.Prints(s.Mnt, "mv app moved; sync .; cat moved/target/out", "built\nmore")
	s.Prints(w.Src, "find . -mindepth 1", "./moved")
	s.Mount.Stop()
}

func TestNoMoveTakesTheOwnersFilesIntoOrOutOfALocalFolder(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("draft/out/notes"), "precious")
	harness.Put(t, w.At("pkg/node_modules/theirs"), "the owner's")
	before := harness.Portray(t, w.Src)
	for attempt, refusal := range map[string]string{"mv draft app": "Permission denied", "mv pkg other": "Permission denied", "rm -r pkg": "not empty"} {
		w.Task(attempt, "--local", "/app/out", "--local", "node_modules").Fails(refusal)
	}
	w.Shows(w.Src, before, "after the attempts")
}
