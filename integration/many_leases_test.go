//go:build linux

package integration

import (
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
)

var leasesInARow = flag.Int("leases", 20, "how many leases the test for leaks takes in a row")

// A waitingTask has listed its source, and goes on once its owner has made the file "dir/go" there.
type waitingTask struct {
	*process
	source string
}

// startWaiting returns once n tasks are running. Each will copy its source's name into files.
func (w *world) startWaiting(e executor, n int) (tasks []waitingTask) {
	w.t.Helper()
	const script = `ls -R >/dev/null; echo waiting; until [ -e dir/go ]; do sleep 0.3; done
		read name <name; for i in 1 2 3 4 5; do echo "$name $i" >new; mv new out-$i; done`
	for i := range n {
		source := w.path("sources", strconv.Itoa(i))
		put(w.t, filepath.Join(source, "name"), source+"\n")
		put(w.t, filepath.Join(source, "dir", "a", "b", "file"), "")
		tasks = append(tasks, waitingTask{w.start("delegate", source, "--peer", e.url, "--prompt", script), source})
	}
	for _, task := range tasks {
		task.says("(?m)^waiting")
	}
	return tasks
}

func (w *world) finishWaiting(tasks []waitingTask) {
	w.t.Helper()
	for _, task := range tasks {
		put(w.t, filepath.Join(task.source, "dir", "go"), "")
	}
	for _, task := range tasks {
		task.succeeds()
		for i := 1; i <= 5; i++ {
			must(w.t, holds(filepath.Join(task.source, fmt.Sprint("out-", i)), fmt.Sprintln(task.source, i))())
		}
	}
}

func TestFiftyLeasesAtOnce(t *testing.T) {
	w := newWorld(t, "--listen", "127.0.0.1:0", "--pprof")
	e := w.startExecutor("--max-tasks", "50", "--pprof")
	delegator, executor := w.targets(e)
	atRest := w.noteHoldings(e)
	tasks := w.startWaiting(e, 50)
	delegator.shows(map[string][2]float64{"awcp_delegator_leases running": {50, 50}})
	executor.shows(map[string][2]float64{"awcp_executor_leases active": {50, 50}})
	w.delegate(e.url, "true").fails("limit of 50 tasks", "--max-tasks")
	w.finishWaiting(tasks)
	eventually(t, atRest)
}

func TestLeasesShareHalfOfInotify(t *testing.T) {
	needRoot(t)
	needPrograms(t, "unshare")
	w := newBareWorld(t)
	w.daemon = w.launch(w.command("unshare", "--map-root-user", "sh", "-ec",
		`cd /proc/sys/user; echo 6 >max_inotify_instances; echo 20 >max_inotify_watches; exec "$0" daemon`, w.binary))
	w.daemon.says("Daemon serving")
	e := w.startExecutor()
	// The second round shows that the first gave its share back.
	for range 2 {
		tasks := w.startWaiting(e, 5)
		const cookies = 3
		if instances, watches := inotifyOf(w.daemon); instances != 3 || watches != 10+cookies {
			t.Errorf("the daemon has %d instances and %d watches, want 3 and %d", instances, watches, 10+cookies)
		}
		w.finishWaiting(tasks)
		w.sh(w.dir, "rm -r sources")
	}
}

func TestLeasesInARowLeakNothing(t *testing.T) {
	w := newWorld(t, "--listen", "127.0.0.1:0", "--pprof")
	e := w.startExecutor("--pprof")
	atRest := w.noteHoldings(e)
	const script = `ls -R; mkdir -p dir; echo $$ >dir/file; touch "$TMPDIR/scrap"`
	kinds := []func(){
		func() { w.delegate(e.url, script).succeeds() },
		func() { w.delegate(e.url, script+"; sleep 600 & exit 1").fails() },
		func() { w.delegate(e.url, script, "--transport", "archive").succeeds() },
		func() { w.delegate(e.url, script, "--transport", "sshfs").succeeds() },
		func() { w.delegate(e.url, script, "--ttl", "2h").fails("--max-ttl") },
		func() { w.delegate("http://"+freeAddress()+"/awcp", script).fails("cannot reach") },
		func() { w.start("run", w.src, "--", "sh", "-ec", script).succeeds() },
		func() {
			w.delegate(e.url, script+"; mktemp -p .", "--review").succeeds()
			w.start("discard", "last").succeeds()
		},
		func() {
			task := w.delegate(e.url, script+"; exec 3>open; echo sleeping; sleep 600")
			task.says("(?m)^sleeping")
			w.start("cancel", "last").succeeds()
			task.fails()
		},
		func() { w.delegate(e.url, script+"; sleep 600", "--ttl", "1s").fails() },
	}
	for i := range *leasesInARow {
		w.watchdog.Reset(5 * patience)
		kinds[i%len(kinds)]()
	}
	eventually(t, atRest)
}

func TestAnIdleDaemonReturnsMemory(t *testing.T) {
	w := newWorld(t, "--listen", "127.0.0.1:0", "--pprof")
	e := w.startExecutor("--pprof")
	delegator, executor := w.targets(e)
	forced := func(tg target) string {
		_, text := tg.get("/debug/pprof/heap?debug=1", tg.bearer())
		return regexp.MustCompile(`NumForcedGC = (\d+)`).FindStringSubmatch(text)[1]
	}
	task := w.delegate(e.url, "head -c 4000000 /dev/urandom >file; sync file; echo written; until [ -e go ]; do sleep 0.05; done")
	task.says("(?m)^written")
	before := map[target]string{delegator: forced(delegator), executor: forced(executor)}
	put(t, w.at("go"), "")
	task.succeeds()
	for tg, count := range before {
		eventually(t, func() error {
			if forced(tg) == count {
				return fmt.Errorf("%s has not collected since the lease ended", tg.url)
			}
			return nil
		})
	}
}
