//go:build linux

package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// developmentTask is a day's work on this very repository.
const developmentTask = `
test -z "$(git status --porcelain)"
sed -i 's/Lend a directory to a coding agent/Lend a folder to a coding agent/' cmd/awcp-mount/help.go
export CGO_ENABLED=0 # with -trimpath, as the Makefile builds
go build -trimpath ./...
go build -trimpath -o bin/built ./cmd/awcp-mount
bin/built --help | grep 'Lend a folder'
git commit -qam 'Say folder'
`

// copyProject makes the source a repository of this project's files, whether or not they are in one.
func (w *world) copyProject() {
	w.t.Helper()
	project, err := filepath.Abs("..")
	must(w.t, err)
	w.sh(project, `tar -cf - --exclude=./.git --exclude=./bin --exclude=./dist . | tar -xf - --no-same-owner -C `+w.src)
	w.sh(w.src, "git init -q; git add .; git commit -qm first")
}

// goCaches returns the flags that spare a task from downloading and compiling everything again.
func (w *world) goCaches() []string {
	w.t.Helper()
	return []string{"--writable", w.sh(w.dir, "go env GOCACHE"), "--writable", w.sh(w.dir, "go env GOMODCACHE")}
}

func TestDevelopThisProject(t *testing.T) {
	t.Parallel()
	needPrograms(t, "git")
	for name, start := range map[string]func(*world) *process{
		"delegate": func(w *world) *process {
			return w.delegate(w.startExecutor(w.goCaches()...).url, developmentTask)
		},
		"run": func(w *world) *process {
			return w.start(slices.Concat([]string{"run", w.src}, w.goCaches(), []string{"--", "sh", "-ec", developmentTask})...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.copyProject()
			task := start(w)
			task.waitFor(4 * patience)
			if output := task.succeeds(); !strings.Contains(output, "Lend a folder") {
				t.Errorf("the task printed %q", output)
			}
			if got := w.sh(w.src, "git fsck --strict; git status --porcelain; git log -1 --format=%s; bin/built --help | grep -c 'Lend a folder'"); got != "Say folder\n1" {
				t.Errorf("at the source: %q", got)
			}
			w.ends(protocol.StateCompleted, "")
		})
	}
}

func TestTaskOutputAndSummary(t *testing.T) {
	w := newWorld(t)
	url := w.startExecutor().url
	task := w.delegate(url, `echo first; until test -e go; do sleep 0.02; done; printf 'odd \377\n' >&2; echo second`)
	task.says("first") // before the task can end
	put(t, w.at("go"), "")
	if got := task.succeeds(); got != "first\nsecond\n" || task.stderr.String() != "awcp-mount: using the transport mount\nodd \377\n" {
		t.Errorf("output: %v", task)
	}
	if got := w.status("last").Result.Summary; got != "first\nsecond" {
		t.Errorf("summary %q", got)
	}

	var lease protocol.Delegation
	must(t, json.Unmarshal([]byte(w.delegate(url, "echo only", "--json").succeeds()), &lease))
	if lease.State != protocol.StateCompleted || lease.Result.Summary != "only" {
		t.Errorf("record: %+v", lease)
	}
	var all []protocol.Delegation
	must(t, json.Unmarshal([]byte(w.start("list", "--json").succeeds()), &all))
	if len(all) != 2 || all[0].ID != lease.ID {
		t.Errorf("list: %+v", all)
	}
	for _, id := range []string{lease.ID[:14], strings.ToUpper(lease.ID[4:14]) + " "} {
		if w.status(id).ID != lease.ID {
			t.Errorf("%q names another lease", id)
		}
	}
	w.start("status", "dlg_").fails("2 leases", "give more")
}

func TestFailedTaskKeepsItsWork(t *testing.T) {
	w := newWorld(t)
	w.delegate(w.startExecutor().url, "echo half > work; echo no luck >&2; exit 3").fails("status 3: no luck")
	w.ends(protocol.StateError, protocol.TaskFailed)
	must(t, holds(w.at("work"), "half\n")())
}

func TestNamedResources(t *testing.T) {
	w := newWorld(t)
	docs, work := w.mkdir("docs"), w.mkdir("work")
	put(t, filepath.Join(docs, "guide"), "text")
	w.start("delegate", "docs="+docs+"/:RO", "code="+w.src, "--peer", w.startExecutor("--work-dir", work).url+"/", "--prompt", `
		test "${PWD##*/}" = code
		cp ../docs/guide copy
		echo scratch > ../scratch
		! touch ../docs/new 2>/dev/null`).succeeds()
	must(t, holds(w.at("copy"), "text")())
	must(t, absent(filepath.Join(docs, "new"))())
	must(t, absent(filepath.Join(work, w.status("last").ID))())
}

func TestDetachedTaskOutlivesItsCommand(t *testing.T) {
	w := newBareWorld(t)
	id := w.delegate(w.startExecutor().url, "until test -e go; do sleep 0.02; done; echo late > file", "--detach").succeeds()
	if lease := w.status(id); lease.State.Final() {
		t.Fatalf("the lease is %s", lease.State)
	}
	put(t, w.at("go"), "")
	w.ends(protocol.StateCompleted, "")
	must(t, holds(w.at("file"), "late\n")())
	eventually(t, w.daemonHasLeft)
}

func (w *world) daemonHasLeft() error {
	lock, err := os.Open(filepath.Join(w.home, "daemon.lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}

func TestDaemonStartedByHandTakesOver(t *testing.T) {
	w := newBareWorld(t)
	w.home = w.path(strings.Repeat("deep/", 30) + "home") // beyond a socket's name
	task := w.delegate(w.startExecutor().url, "echo waiting; until test -e go; do sleep 0.02; done; echo after > file")
	task.says("waiting")
	w.startDaemon()
	w.start("daemon").fails("running already")
	put(t, w.at("go"), "")
	if got := task.succeeds(); got != "waiting\n" {
		t.Errorf("output %q", got)
	}
	must(t, holds(w.at("file"), "after\n")())
}

// stubbornTask leaves a process that ignores SIGTERM in a session of its own, and prints its id.
const stubbornTask = `echo written > file; setsid sh -c 'trap "" TERM; echo pid $$; while :; do sleep 0.1; done' & wait`

func TestEndingsStopTheWholeTree(t *testing.T) {
	t.Parallel()
	cancel := func(w *world, _ *process) { w.start("cancel", "last").succeeds() }
	for name, c := range map[string]struct {
		ttl   string
		end   func(w *world, task *process)
		state protocol.State
		code  protocol.Code
	}{
		"cancel": {"1h", cancel, protocol.StateCancelled, protocol.Cancelled},
		"ctrl-c": {"1h", func(_ *world, task *process) { task.signal(syscall.SIGINT) }, protocol.StateCancelled, protocol.Cancelled},
		"expiry": {"4s", func(*world, *process) {}, protocol.StateExpired, protocol.Expired},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			task := w.delegate(w.startExecutor().url, stubbornTask, "--ttl", c.ttl)
			pid := task.says(`pid (\d+)`)
			c.end(w, task)
			task.fails()
			if message := w.ends(c.state, c.code).Error.Message; strings.Contains(message, "(") {
				t.Errorf("a clean ending is reported as %q", message)
			}
			must(t, absent("/proc/"+pid)())
			must(t, holds(w.at("file"), "written\n")())
		})
	}
}

func TestStoppedExecutorDrains(t *testing.T) {
	w := newWorld(t)
	e := w.startExecutor()
	task := w.delegate(e.url, stubbornTask)
	pid := task.says(`pid (\d+)`)
	e.stop()
	task.fails("the executor was stopped")
	within(t, time.Second, absent("/proc/"+pid))
	must(t, holds(w.at("file"), "written\n")())
}
