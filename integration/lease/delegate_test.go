//go:build linux

package lease

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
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
func copyProject(w *harness.World) {
	w.T.Helper()
	project, err := filepath.Abs(harness.Root)
	harness.Must(w.T, err)
	w.Sh(project, `tar -cf - --exclude=./.git --exclude=./bin --exclude=./dist . | tar -xf - --no-same-owner -C `+w.Src)
	w.Sh(w.Src, "git init -q; git add .; git commit -qm first")
}

// goCaches returns the flags that spare a task from downloading and compiling everything again.
func goCaches(w *harness.World) []string {
	w.T.Helper()
	return []string{"--writable", w.Sh(w.Dir, "go env GOCACHE"), "--writable", w.Sh(w.Dir, "go env GOMODCACHE")}
}

func TestDevelopThisProject(t *testing.T) {
	t.Parallel()
	harness.NeedPrograms(t, "git")
	for name, start := range map[string]func(*harness.World) *harness.Process{
		"delegate": func(w *harness.World) *harness.Process {
			return w.Delegate(w.StartExecutor(goCaches(w)...).URL, developmentTask)
		},
		"run": func(w *harness.World) *harness.Process {
			return w.Start(slices.Concat([]string{"run", w.Src}, goCaches(w), []string{"--", "sh", "-ec", developmentTask})...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.SoakUnless(t, name == "delegate")
			w := harness.NewWorld(t)
			copyProject(w)
			task := start(w)
			task.WaitFor(4 * harness.Patience)
			if output := task.Succeeds(); !strings.Contains(output, "Lend a folder") {
				t.Errorf("the task printed %q", output)
			}
			if got := w.Sh(w.Src, "git fsck --strict; git status --porcelain; git log -1 --format=%s; bin/built --help | grep -c 'Lend a folder'"); got != "Say folder\n1" {
				t.Errorf("at the source: %q", got)
			}
			w.Ends(protocol.StateCompleted, "")
		})
	}
}

func TestTaskOutputAndSummary(t *testing.T) {
	w := harness.NewWorld(t)
	url := w.StartExecutor().URL
	task := w.Delegate(url, `echo first; until test -e go; do sleep 0.02; done; printf 'odd \377\n' >&2; echo second`)
	task.Says("first") // before the task can end
	harness.Put(t, w.At("go"), "")
	if got := task.Succeeds(); got != "first\nsecond\n" || task.Stderr.String() != "awcp-mount: using the transport mount\nodd \377\n" {
		t.Errorf("output: %v", task)
	}
	if got := w.Status("last").Result.Summary; got != "first\nsecond" {
		t.Errorf("summary %q", got)
	}

	var lease protocol.Delegation
	harness.Must(t, json.Unmarshal([]byte(w.Delegate(url, "echo only", "--json").Succeeds()), &lease))
	if lease.State != protocol.StateCompleted || lease.Result.Summary != "only" {
		t.Errorf("record: %+v", lease)
	}
	var all []protocol.Delegation
	harness.Must(t, json.Unmarshal([]byte(w.Start("list", "--json").Succeeds()), &all))
	if len(all) != 2 || all[0].ID != lease.ID {
		t.Errorf("list: %+v", all)
	}
	for _, id := range []string{lease.ID[:14], strings.ToUpper(lease.ID[4:14]) + " "} {
		if w.Status(id).ID != lease.ID {
			t.Errorf("%q names another lease", id)
		}
	}
	w.Start("status", "dlg_").Fails("2 leases", "give more")
}

func TestFailedTaskKeepsItsWork(t *testing.T) {
	w := harness.NewWorld(t)
	w.Delegate(w.StartExecutor().URL, "echo half > work; echo no luck >&2; exit 3").Fails("status 3: no luck")
	w.Ends(protocol.StateError, protocol.TaskFailed)
	harness.Must(t, harness.Holds(w.At("work"), "half\n")())
}

func TestNamedResources(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags  []string
		script string
	}{
		"in a view":  {nil, `test "${PWD##*/}" = src; if touch ../scratch 2>/dev/null; then exit 1; fi`},
		"no sandbox": {[]string{"--no-sandbox"}, `test "${PWD##*/}" = code; echo scratch > ../scratch`},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorld(t)
			docs, work := w.Mkdir("manual"), w.Mkdir("work")
			harness.Put(t, filepath.Join(docs, "guide"), "text")
			e := w.StartExecutor(append(c.flags, "--work-dir", work)...)
			w.Start("delegate", "docs="+docs+"/:RO", "code="+w.Src, "--peer", e.URL+"/", "--prompt", c.script+`
				cp ../docs/guide copy
				! touch ../docs/new 2>/dev/null`).Succeeds()
			harness.Must(t, harness.Holds(w.At("copy"), "text")())
			harness.Must(t, harness.Absent(filepath.Join(docs, "new"))())
			harness.Must(t, harness.Absent(filepath.Join(work, w.Status("last").ID))())
		})
	}
}

func TestDetachedTaskOutlivesItsCommand(t *testing.T) {
	w := harness.NewBareWorld(t)
	id := w.Delegate(w.StartExecutor().URL, "until test -e go; do sleep 0.02; done; echo late > file", "--detach").Succeeds()
	if lease := w.Status(id); lease.State.Final() {
		t.Fatalf("the lease is %s", lease.State)
	}
	harness.Put(t, w.At("go"), "")
	w.Ends(protocol.StateCompleted, "")
	harness.Must(t, harness.Holds(w.At("file"), "late\n")())
	harness.Eventually(t, w.DaemonHasLeft)
}

func TestDaemonStartedByHandTakesOver(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewBareWorld(t)
	w.Home = w.Path(strings.Repeat("deep/", 30) + "home") // beyond a socket's name
	task := w.Delegate(w.StartExecutor().URL, "echo waiting; until test -e go; do sleep 0.02; done; echo after > file")
	task.Says("waiting")
	w.StartDaemon()
	w.Start("daemon").Fails("running already")
	harness.Put(t, w.At("go"), "")
	if got := task.Succeeds(); got != "waiting\n" {
		t.Errorf("output %q", got)
	}
	harness.Must(t, harness.Holds(w.At("file"), "after\n")())
}

func TestEndingsStopTheWholeTree(t *testing.T) {
	harness.DetectRaces(t)
	t.Parallel()
	cancel := func(w *harness.World, _ *harness.Process) { w.Start("cancel", "last").Succeeds() }
	for name, c := range map[string]struct {
		ttl   string
		end   func(w *harness.World, task *harness.Process)
		state protocol.State
		code  protocol.Code
	}{
		"cancel": {"1h", cancel, protocol.StateCancelled, protocol.Cancelled},
		"ctrl-c": {"1h", func(_ *harness.World, task *harness.Process) { task.Signal(syscall.SIGINT) }, protocol.StateCancelled, protocol.Cancelled},
		"expiry": {"4s", func(*harness.World, *harness.Process) {}, protocol.StateExpired, protocol.Expired},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.SoakUnless(t, name != "cancel")
			w := harness.NewWorld(t)
			task := w.Delegate(w.StartExecutor().URL, harness.StubbornTask, "--ttl", c.ttl)
			pid := task.TaskPID()
			c.end(w, task)
			task.Fails()
			if message := w.Ends(c.state, c.code).Error.Message; strings.Contains(message, "(") {
				t.Errorf("a clean ending is reported as %q", message)
			}
			harness.Must(t, harness.Absent("/proc/"+pid)())
			harness.Must(t, harness.Holds(w.At("file"), "written\n")())
		})
	}
}

func TestStoppedExecutorDrains(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	e := w.StartExecutor()
	task := w.Delegate(e.URL, harness.StubbornTask)
	pid := task.TaskPID()
	e.Stop()
	task.Fails("the executor was stopped")
	harness.Within(t, time.Second, harness.Absent("/proc/"+pid))
	harness.Must(t, harness.Holds(w.At("file"), "written\n")())
}
