//go:build linux

package integration

import (
	"strings"
	"testing"
)

func TestLocalFoldersOfADelegatedTask(t *testing.T) {
	w := newWorld(t)
	put(t, w.at(".awcprules"), "\ufeffLocal  node_modules/ \r\n")
	put(t, w.at("node_modules/theirs"), "the owner's")
	url := w.startExecutor().url
	const script = `test ! -e node_modules; test ! -e target; mkdir node_modules target; echo built | tee node_modules/dep target/out >> result
		tr -d ' \n' < "$AWCP_MANIFEST" | grep '"local":\[.*"node_modules/","target"]'`
	w.delegate(url, script, "--local", "target").succeeds()
	w.start("delegate", "--continue", "last", "--prompt", script+"; exit").succeeds() // the shell must not read on into the handoff
	w.delegate(url, script, "--local", "target", "--review").succeeds()
	w.start("apply", "last").succeeds()
	w.prints(w.src, "find . -mindepth 1 | sort; cat result", "./.awcprules\n./node_modules\n./node_modules/theirs\n./result\nbuilt\nbuilt\nbuilt")
	eventually(t, w.keepsLocally(0))

	for _, flags := range [][]string{{"--transport", "archive"}, {"--transport", "sshfs"}} {
		w.refuses(w.delegate(url, "true", flags...), "only the transport mount can keep folders local", "drop --local")
	}
}

func TestLocalFoldersInAReadOnlyLease(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("pkg/code"), "code")
	before := portray(t, w.src)
	task := w.task(`mkdir pkg/target; cp pkg/code pkg/target/out; cat pkg/target/out
		for change in 'touch new' 'mkdir new' 'rm pkg/code' 'mv pkg other' 'chmod 777 pkg/code' 'tee pkg/code' 'tee -a pkg/code'; do
			echo x | $change 2>&1 | grep -q 'Read-only file system' || { echo "$change" >&2; exit 1; }
		done; cat pkg/code`, "--read-only", "--local", "target")
	if got := task.succeeds(); got != "codecode" {
		t.Errorf("the task printed %q", got)
	}
	w.shows(w.src, before, "after the lease")
}

func TestLocalContentIsOutOfTheTasksReach(t *testing.T) {
	needLandlock(t)
	w := newWorld(t)
	task := w.task(`mkdir target; echo built > target/out; ls "`+w.home+`/local"`, localFlags...)
	task.fails("Permission denied")
}

func TestLocalFoldersLeaveGitAlone(t *testing.T) {
	needPrograms(t, "git")
	w := newWorld(t)
	for _, name := range []string{"one/src/build/gen.go", "one/tools/build", "two/code"} {
		put(t, w.at(name), "code")
	}
	w.sh(w.src, `for r in one two; do git init -q $r; git -C $r add .; git -C $r commit -qm first; done
		git -C two update-index --add --cacheinfo 160000,$(git -C one rev-parse HEAD),vendor`)
	lend := func(dir, pattern string) *process { return w.start("run", w.at(dir), "--local", pattern, "--", "true") }
	w.refuses(lend("one", " Build/ "), `"src/build/gen.go", which git tracks`, "narrow the pattern")
	w.refuses(lend("one/src", "build"), `"build/gen.go", which git tracks`)
	w.refuses(lend(".", "build"), `"one/src/build/gen.go", which git tracks`)
	w.refuses(lend("two", "vendor"), `"vendor", which git tracks`)
	for _, pattern := range []string{".git", ".*", "*", "two/.git/objects"} {
		w.refuses(lend(".", pattern), "matches .git")
	}
	w.refuses(lend(".", "../out"), "is not a pattern inside the lent directory")

	w.task("cd one; git checkout -qb build/fix; echo more >> src/build/gen.go; git commit -qam second; mkdir build", "--local", "build", "--local", "!/one/src/build").succeeds()
	if got := w.sh(w.at("one"), "git fsck; git log --format=%s build/fix; ls"); !strings.HasSuffix(got, "second\nfirst\nsrc\ntools") {
		t.Errorf("at the source: %s", got)
	}
}

func TestLocalContentIsRemovedAfterACrash(t *testing.T) {
	const script = "mkdir target; echo built > target/out; echo ready >&2; exec sleep 600"
	t.Run("run", func(t *testing.T) {
		w := newWorld(t)
		killed, living := w.task(script, localFlags...), w.task(script, localFlags...)
		killed.says("ready")
		living.says("ready")
		killed.kill()
		must(t, w.keepsLocally(2)())
		w.task("true").succeeds()
		must(t, w.keepsLocally(1)())
	})
	t.Run("executor", func(t *testing.T) {
		w := newWorld(t)
		address := freeAddress()
		e := w.startExecutor("--listen", address)
		task := w.delegate(e.url, script, localFlags...)
		task.says("ready")
		e.kill()
		must(t, w.keepsLocally(1)())
		w.startExecutor("--listen", address)
		must(t, w.keepsLocally(0)())
		task.fails("the executor was killed")
	})
}

func TestLocalFoldersOutliveTheDaemon(t *testing.T) {
	w := newWorld(t)
	s := w.shareAndMount(sharing{shareFlags: localFlags})
	s.sh(s.mnt, "mkdir -p app/target; echo built > app/target/out; sync .")
	w.killDaemon()
	s.sh(s.mnt, "echo more >> app/target/out; sync app/target/out")
	s.prints(s.mnt, "mv app moved; sync .; cat moved/target/out", "built\nmore")
	s.prints(w.src, "find . -mindepth 1", "./moved")
	s.mount.stop()
}

func TestNoMoveTakesTheOwnersFilesIntoOrOutOfALocalFolder(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("draft/out/notes"), "precious")
	put(t, w.at("pkg/node_modules/theirs"), "the owner's")
	before := portray(t, w.src)
	for attempt, refusal := range map[string]string{"mv draft app": "Permission denied", "mv pkg other": "Permission denied", "rm -r pkg": "not empty"} {
		w.task(attempt, "--local", "/app/out", "--local", "node_modules").fails(refusal)
	}
	w.shows(w.src, before, "after the attempts")
}
