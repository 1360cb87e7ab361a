//go:build linux

package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

var transports = []string{"mount", "sshfs", "archive"}

// onEachTransport gives test a repository with secrets, and a way to delegate it.
func onEachTransport(t *testing.T, test func(w *world, delegate func(script string, flags ...string) *process, live bool)) {
	t.Parallel()
	needPrograms(t, "git")
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			w := newWorld(t)
			for _, name := range []string{"code", "testdata/tracked.pem", "vendor/lib", "private/plan", ".vscode/tasks.json"} {
				put(t, w.at(name), "original\n")
			}
			w.sh(w.src, "git init -q; git add code testdata vendor .vscode; git commit -qm first; echo hunter2 | tee .env private/plan > testdata/id_rsa")
			url := w.startExecutor().url
			test(w, func(script string, flags ...string) *process {
				return w.delegate(url, script, append(flags, "--transport", transport)...)
			}, transport != "archive")
		})
	}
}

func TestGrantsOnEveryTransport(t *testing.T) {
	onEachTransport(t, func(w *world, delegate func(string, ...string) *process, live bool) {
		const kept = "cat .env private/plan vendor/lib .vscode/tasks.json .git/config testdata/id_rsa; stat -c %a vendor/lib; ls -A vendor .vscode .git/hooks private"
		before := w.sh(w.src, kept)
		// SFTP's refusals come late and halt the queue, so there each attempt is a lease of its own.
		for _, attempt := range []string{
			"echo x > .env", "mkdir -p private; echo x > private/plan", "echo x > vendor/lib", "echo x > vendor/new", "chmod 777 vendor/lib", "rm -rf vendor",
			"echo x > .vscode/tasks.json", "echo x > .git/hooks/pre-commit", "git config core.pager evil", "echo x > draft; mv draft .env",
			"mv .vscode v; echo x > v/tasks.json; mv v .vscode", "ln -s .git/config link; echo x >> link", "rm -rf testdata",
		} {
			task := delegate("! grep -rs hunter2 . || exit 9; "+attempt, "--hide", "/private", "--protect", "vendor/")
			if status := task.wait(); (status == 0) == live || strings.Contains(task.stdout.String(), "hunter2") {
				w.t.Errorf("status %d: %v", status, task)
			}
			if after := w.sh(w.src, kept); after != before {
				w.t.Fatalf("after %q the source has:\n%s", attempt, after)
			}
		}
	})
}

func TestDefaultsLetOrdinaryWorkGoOn(t *testing.T) {
	onEachTransport(t, func(w *world, delegate func(string, ...string) *process, _ bool) {
		task := delegate(`
			test "$(ls -A testdata)" = tracked.pem; test ! -e .env
			echo edited >> code; git checkout -qb config; git commit -qam second
			git clone -q . clone; git -C clone config user.name task
			mkdir app; echo own > app/.env; sed -i s/own/mine/ app/.env; grep -q mine app/.env
			echo run > app/.envrc; echo run > clone/.git/hooks/pre-commit; mv app renamed
			echo gone > .mcp.json; rm .mcp.json
			mkdir bare; echo ref > bare/HEAD; echo hide x > bare/.awcprules; echo a > t; ln t linked.key; rm t; sync .; echo b >> linked.key`)
		task.succeeds()
		if got := w.sh(w.src, "git fsck; git show --stat --format=%s; cat renamed/.env"); !strings.Contains(got, "1 file changed") || !strings.HasSuffix(got, "mine") {
			w.t.Errorf("at the source: %s", got)
		}
		task.says(`secrets: ".env", "testdata/id_rsa"`)
		for name, want := range map[string]bool{
			"renamed/.envrc": true, "bare/HEAD": true, "renamed/.env": true, "clone/.git/config": true, "clone/.git/hooks/pre-commit": true, ".mcp.json": false, ".sample": false, "app/": false,
		} {
			if _, status, _ := strings.Cut(w.start("status", "last").succeeds(), "the task made"); strings.Contains(status, name) != want {
				w.t.Errorf("%s should be named: %v, in\n%s", name, want, status)
			}
		}
		delegate("grep hunter2 .env; echo changed > .vscode/tasks.json; test ! -e renamed/.env", "--allow", "/.env", "--allow", ".vscode").succeeds()
		must(w.t, holds(w.at(".vscode/tasks.json"), "changed\n")())
	})
}

func TestATaskCannotMakeASecretTracked(t *testing.T) {
	needPrograms(t, "git")
	w := newWorld(t)
	w.sh(w.src, "git init -q old; mkdir new; echo hunter2 | tee old/.env > new/.env; echo public > old/.npmrc; git -C old add .npmrc; echo edited > old/.npmrc")
	run := func(script string) { w.start("run", w.src, "--", "sh", "-ec", script).succeeds() }
	run(`git init -q new; for r in old new; do git -C $r update-index --add --cacheinfo 100644,$(echo x | git -C $r hash-object -w --stdin),.env; done`)
	run("test ! -e old/.env; test ! -e new/.env; grep -q edited old/.npmrc")
	run(`git -C old update-index --add --cacheinfo 100644,$(echo x | git hash-object --stdin),app/.env`)
	put(t, w.at("old/app/.env"), "hunter2")
	w.start("run", w.at("old/app"), "--", "test", "!", "-e", ".env").succeeds()
	w.sh(w.src, "git -C old add .env")
	run("grep -q hunter2 old/.env")
}

func TestRulesFollowTheOwnersChanges(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("dir/settings/tasks.json"), "original")
	put(t, w.at("dir/draft"), "hunter2")
	s := w.shareAndMount(sharing{})
	s.sh(s.mnt, "cat dir/draft dir/settings/tasks.json; echo own > .env.task; sync .")
	w.sh(w.src, "mv dir/draft dir/.env; mv dir/settings dir/.vscode; echo hunter2 > new.pem")
	eventually(t, func() error {
		if got := s.sh(s.mnt, "find . -type f -printf '%m %p\\n' | sort"); got != "444 ./dir/.vscode/tasks.json\n644 ./.env.task" {
			return errors.New(got)
		}
		return nil
	})
	w.killDaemon()
	// Each refusal is immediate, so the mount ends with nothing to rescue.
	for script, message := range map[string]string{
		"echo x > dir/.env": "Permission denied", "echo x > new.pem": "Permission denied", "echo x >> dir/.vscode/tasks.json": "",
		"mv dir other": "Permission denied", "rm -rf dir": "Permission denied", "touch .awcprules": "Permission denied",
	} {
		s.shell(s.mnt, script).fails(message)
	}
	s.sh(s.mnt, "echo again >> .env.task")
	s.mount.stop()
	must(t, errors.Join(holds(w.at("dir/.env"), "hunter2")(), holds(w.at(".env.task"), "own\nagain\n")(), holds(w.at("dir/.vscode/tasks.json"), "original")()))
}

func TestLimitsStopARunawayTask(t *testing.T) {
	onEachTransport(t, func(w *world, delegate func(string, ...string) *process, live bool) {
		for i := range 10 {
			put(w.t, w.at(fmt.Sprint("many/", i)), "")
		}
		for _, c := range []struct{ script, flag, amount, check string }{
			{"seq 400000 > big", "--max-write", "1MB", `test $(cat big | tr -d '\0' | wc -c) -le 1000000`},
			{"touch own; rm own; rm many/*", "--max-deletes", "3", "test $(ls many | wc -l) -ge 7"},
		} {
			task := delegate(c.script, c.flag, c.amount)
			task.says("reached " + c.flag)
			if lease := w.status("last"); (task.wait() != 0) != live || (!live && lease.Snapshots[0].Status != protocol.SnapshotPending) {
				w.t.Errorf("%+v: %v", lease.Snapshots, task)
			}
			w.sh(w.src, c.check)
		}
	})
}

func TestRefusalsGiveAFittingErrnoAtOnce(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "touch a b; ln -s absent .envrc")
	s := w.shareAndMount(sharing{shareFlags: []string{"--max-write", "1000", "--max-deletes", "1"}})
	s.shell(s.mnt, "touch absent").fails("Permission denied")
	s.sh(s.mnt, "head -c 600 /dev/zero > first; rm a first")
	w.killDaemon()
	s.shell(s.mnt, "head -c 600 /dev/zero > second").fails("Disk quota exceeded")
	s.shell(s.mnt, "rm b").fails("Operation not permitted")
	s.mount.stop()
}
