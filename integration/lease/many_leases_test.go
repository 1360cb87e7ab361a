//go:build linux

package lease

import (
	"cmp"
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

var leasesInARow = flag.Int("leases", 0, "how many leases the test for leaks takes in a row (default 20, or one of each kind with -short)")

// A waitingTask has listed its source, and goes on once its owner has made the file "dir/go" there.
type waitingTask struct {
	*harness.Process
	source string
}

// startWaiting returns once n tasks are running. Each will copy its source's name into files.
func startWaiting(w *harness.World, e harness.Executor, n int) (tasks []waitingTask) {
	w.T.Helper()
	const script = `ls -R >/dev/null; echo waiting; until [ -e dir/go ]; do sleep 0.3; done
		read name <name; for i in 1 2 3 4 5; do echo "$name $i" >new; mv new out-$i; done`
	for i := range n {
		source := w.Path("sources", strconv.Itoa(i))
		harness.Put(w.T, filepath.Join(source, "name"), source+"\n")
		harness.Put(w.T, filepath.Join(source, "dir", "a", "b", "file"), "")
		tasks = append(tasks, waitingTask{w.Start("delegate", source, "--peer", e.URL, "--prompt", script), source})
	}
	for _, task := range tasks {
		task.Says("(?m)^waiting")
	}
	return tasks
}

func finishWaiting(w *harness.World, tasks []waitingTask) {
	w.T.Helper()
	for _, task := range tasks {
		harness.Put(w.T, filepath.Join(task.source, "dir", "go"), "")
	}
	for _, task := range tasks {
		task.Succeeds()
		for i := 1; i <= 5; i++ {
			harness.Must(w.T, harness.Holds(filepath.Join(task.source, fmt.Sprint("out-", i)), fmt.Sprintln(task.source, i))())
		}
	}
}

func TestManyLeasesAtOnce(t *testing.T) {
	harness.DetectRaces(t)
	leases := testenv.Size(6, 50)
	w := harness.NewWorld(t, "--listen", "127.0.0.1:0", "--pprof")
	e := w.StartExecutor("--max-tasks", strconv.Itoa(leases), "--pprof")
	delegator, executor := w.Targets(e)
	atRest := noteHoldings(w, e)
	tasks := startWaiting(w, e, leases)
	delegator.Shows(map[string][2]float64{"awcp_delegator_leases running": {float64(leases), float64(leases)}})
	executor.Shows(map[string][2]float64{"awcp_executor_leases active": {float64(leases), float64(leases)}})
	w.Delegate(e.URL, "true").Fails(fmt.Sprintf("limit of %d tasks", leases), "--max-tasks")
	finishWaiting(w, tasks)
	harness.Eventually(t, atRest)
}

func TestLeasesShareHalfOfInotify(t *testing.T) {
	harness.DetectRaces(t)
	harness.NeedRoot(t)
	harness.NeedPrograms(t, "unshare")
	w := harness.NewBareWorld(t)
	w.Daemon = w.Launch(w.Command("unshare", "--map-root-user", "sh", "-ec",
		`cd /proc/sys/user; echo 6 >max_inotify_instances; echo 20 >max_inotify_watches; exec "$0" daemon`, w.Binary))
	w.Daemon.Says("Daemon serving")
	e := w.StartExecutor()
	// The second round shows that the first gave its share back.
	for range 2 {
		tasks := startWaiting(w, e, 5)
		const cookies = 3
		if instances, watches := inotifyOf(w.Daemon); instances != 3 || watches != 10+cookies {
			t.Errorf("the daemon has %d instances and %d watches, want 3 and %d", instances, watches, 10+cookies)
		}
		finishWaiting(w, tasks)
		w.Sh(w.Dir, "rm -r sources")
	}
}

func TestLeasesInARowLeakNothing(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t, "--listen", "127.0.0.1:0", "--pprof")
	e := w.StartExecutor("--pprof")
	atRest := noteHoldings(w, e)
	const script = `ls -R; mkdir -p dir; echo $$ >dir/file; touch "$TMPDIR/scrap"`
	kinds := []func(){
		func() { w.Delegate(e.URL, script).Succeeds() },
		func() { w.Delegate(e.URL, script+"; sleep 600 & exit 1").Fails() },
		func() { w.Delegate(e.URL, script, "--transport", "archive").Succeeds() },
		func() { w.Delegate(e.URL, script, "--transport", "sshfs").Succeeds() },
		func() { w.Delegate(e.URL, script, "--ttl", "2h").Fails("--max-ttl") },
		func() { w.Delegate("http://"+harness.FreeAddress()+"/awcp", script).Fails("cannot reach") },
		func() { w.Start("run", w.Src, "--", "sh", "-ec", script).Succeeds() },
		func() {
			w.Delegate(e.URL, script+"; mktemp -p .", "--review").Succeeds()
			w.Start("discard", "last").Succeeds()
		},
		func() {
			task := w.Delegate(e.URL, script+"; exec 3>open; echo sleeping; sleep 600")
			task.Says("(?m)^sleeping")
			w.Start("cancel", "last").Succeeds()
			task.Fails()
		},
		func() { w.Delegate(e.URL, script+"; sleep 600", "--ttl", "1s").Fails() },
	}
	for i := range cmp.Or(*leasesInARow, testenv.Size(len(kinds), 20)) {
		w.Watchdog.Reset(5 * harness.Patience)
		kinds[i%len(kinds)]()
	}
	harness.Eventually(t, atRest)
}

func TestAnIdleDaemonReturnsMemory(t *testing.T) {
	w := harness.NewWorld(t, "--listen", "127.0.0.1:0", "--pprof")
	e := w.StartExecutor("--pprof")
	delegator, executor := w.Targets(e)
	forced := func(tg harness.Target) string {
		_, text := tg.Get("/debug/pprof/heap?debug=1", tg.Bearer())
		return regexp.MustCompile(`NumForcedGC = (\d+)`).FindStringSubmatch(text)[1]
	}
	task := w.Delegate(e.URL, "head -c 4000000 /dev/urandom >file; sync file; echo written; until [ -e go ]; do sleep 0.05; done")
	task.Says("(?m)^written")
	before := map[harness.Target]string{delegator: forced(delegator), executor: forced(executor)}
	harness.Put(t, w.At("go"), "")
	task.Succeeds()
	for tg, count := range before {
		harness.Eventually(t, func() error {
			if forced(tg) == count {
				return fmt.Errorf("%s has not collected since the lease ended", tg.URL)
			}
			return nil
		})
	}
}
