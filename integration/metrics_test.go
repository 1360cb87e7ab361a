//go:build linux

package integration

import (
	"crypto/rand"
	"fmt"
	"math"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const many = math.MaxFloat64

func TestMetricsFollowTheWork(t *testing.T) {
	const mib = 1 << 20
	w := newWorld(t, "--listen", "127.0.0.1:0")
	e := w.startExecutor()
	delegator, executor := w.targets(e)
	noise := make([]byte, 4*mib)
	_, _ = rand.Read(noise)
	must(t, os.WriteFile(w.at("private-name"), noise, 0o644))

	w.delegate(e.url, `cat private-name >/dev/null; mkdir a b c; rmdir c; head -c 2097152 /dev/urandom >a/new; sync a/new`).succeeds()
	w.delegate(e.url, `mkdir d; exit 1`).fails()
	executor.shows(map[string][2]float64{
		"awcp_executor_fuse_duration_seconds mkdir": {4, 4}, "awcp_executor_fuse_duration_seconds rmdir": {1, 1},
		"awcp_executor_fuse_duration_seconds fsync": {1, 1}, "awcp_executor_fuse_duration_seconds rename": {0, 0},
		"awcp_executor_link_received_bytes_total": {4 * mib, 5 * mib}, "awcp_executor_link_sent_bytes_total": {2 * mib, 3 * mib},
		"awcp_executor_cache_misses_total": {1, many}, "awcp_executor_queued_ops": {0, 0}, "awcp_executor_leases active": {0, 0},
		"awcp_executor_leases_ended_total completed": {1, 1}, "awcp_executor_leases_ended_total error": {1, 1},
		"go_goroutines": {1, many}, "process_open_fds": {1, many}, "process_resident_memory_bytes": {mib, many},
	})
	delegator.shows(map[string][2]float64{
		"awcp_delegator_gate_duration_seconds create": {5, 5}, "awcp_delegator_gate_duration_seconds rmdir": {1, 1},
		"awcp_delegator_gate_duration_seconds write": {2, many}, "awcp_delegator_gate_duration_seconds sync": {1, many},
		"awcp_delegator_link_sent_bytes_total": {4 * mib, 5 * mib}, "awcp_delegator_link_received_bytes_total": {2 * mib, 3 * mib},
		"awcp_delegator_backlog_ops": {0, 0}, "awcp_delegator_leases running": {0, 0},
		"awcp_delegator_leases_ended_total completed": {1, 1}, "awcp_delegator_leases_ended_total error": {1, 1},
		"go_goroutines": {1, many}, "process_open_fds": {1, many}, "process_resident_memory_bytes": {mib, many},
	})
	for _, tg := range []target{delegator, executor} {
		if _, text := tg.get("/metrics", tg.bearer()); strings.Contains(text, "private-name") || strings.Contains(text, w.dir) || strings.Contains(text, "dlg_") {
			t.Errorf("the metrics name a path or a lease: %s", text)
		}
	}
}

func TestMetricsTellHitsFromMisses(t *testing.T) {
	w := newWorld(t, "--listen", "127.0.0.1:0")
	e := w.startExecutor()
	_, executor := w.targets(e)
	put(t, w.at("file"), "content")
	// A direct read passes the kernel's cache by.
	w.delegate(e.url, `for i in 1 2 3; do dd if=file iflag=direct bs=4096 count=1 status=none; done`).succeeds()
	executor.shows(map[string][2]float64{
		"awcp_executor_fuse_duration_seconds read": {3, 3}, "awcp_executor_cache_misses_total": {1, 1}, "awcp_executor_cache_hits_total": {2, 2},
	})
}

func TestMetricsShowWhatWaitsForALink(t *testing.T) {
	w := newWorld(t, "--listen", "127.0.0.1:0")
	e := w.startExecutor()
	delegator, executor := w.targets(e)
	link, err := netsim.Start(e.address(), 0)
	must(t, err)
	w.atEnd(link.Close)
	task := w.delegate("http://"+link.Addr()+"/awcp", fmt.Sprintf(
		`exec 3>file; sync file; echo opened; until [ -e %s ]; do sleep 0.02; done; head -c 1000000 /dev/zero >&3; sleep 600`, w.path("go")))
	task.says("(?m)^opened")
	delegator.shows(map[string][2]float64{"awcp_delegator_leases running": {1, 1}})

	link.BlackHole()
	put(t, w.path("go"), "")
	executor.shows(map[string][2]float64{
		"awcp_executor_leases active": {1, 1}, "awcp_executor_queued_ops": {1, many}, "awcp_executor_queued_bytes": {1_000_000, 1_100_000},
	})
	link.Restore()
	link.Cut()
	executor.shows(map[string][2]float64{"awcp_executor_queued_ops": {0, 0}, "awcp_executor_queued_bytes": {0, 0}})

	w.start("cancel", "last").succeeds()
	w.ends(protocol.StateCancelled, protocol.Cancelled)
	delegator.shows(map[string][2]float64{"awcp_delegator_leases running": {0, 0}, "awcp_delegator_leases_ended_total cancelled": {1, 1}})
	executor.shows(map[string][2]float64{"awcp_executor_leases active": {0, 0}, "awcp_executor_leases_ended_total cancelled": {1, 1}})
}

func TestMetricsShowTheBacklog(t *testing.T) {
	w := newWorld(t, "--listen", "127.0.0.1:0")
	delegator, _ := w.targets(w.startExecutor())
	s := w.shareAndMount(sharing{roundTrip: far})
	writer := w.shell(s.mnt, "while :; do echo x >> file; sleep 0.005; done")
	delegator.shows(map[string][2]float64{"awcp_delegator_backlog_ops": {1, many}})
	writer.signal(syscall.SIGTERM)
	writer.wait()
	delegator.shows(map[string][2]float64{"awcp_delegator_backlog_ops": {0, 0}})
}

func (tg target) answers(route string, header http.Header, want int) {
	tg.t.Helper()
	if status, body := tg.get(route, header); status != want || body == "" {
		tg.t.Errorf("GET %s%s gives %d, want %d: %.200q", tg.url, route, status, want, body)
	}
}

func TestMetricsAndProfilesAreGuarded(t *testing.T) {
	w := newWorld(t, "--listen", "127.0.0.1:0", "--pprof")
	delegator, executor := w.targets(w.startExecutor("--pprof"))
	for _, tg := range []target{delegator, executor} {
		fromPage := tg.bearer()
		fromPage.Set("Sec-Fetch-Site", "cross-site")
		for _, route := range []string{"/metrics", "/debug/pprof/", "/debug/pprof/heap?gc=1", "/debug/pprof/profile?seconds=0.01", "/debug/pprof/trace?seconds=0.01"} {
			tg.answers(route, http.Header{}, http.StatusUnauthorized)
			tg.answers(route, fromPage, http.StatusForbidden)
			tg.answers(route, tg.bearer(), http.StatusOK)
		}
		tg.answers("/debug/pprof/profile?seconds=soon", tg.bearer(), http.StatusBadRequest)
		tg.answers("/debug/pprof/cmdline", tg.bearer(), http.StatusNotFound)
	}
	w.start("executor", "--listen", "127.0.0.1:0", "--pprof", "--no-auth", "--", "sh").fails("--pprof with --no-auth")
}

func TestProfilesAreOffUnlessAskedFor(t *testing.T) {
	w := newWorld(t, "--listen", "127.0.0.1:0")
	delegator, executor := w.targets(w.startExecutor())
	for _, tg := range []target{delegator, executor} {
		for _, route := range []string{"/debug/pprof/", "/debug/pprof/heap", "/debug/vars"} {
			tg.answers(route, tg.bearer(), http.StatusNotFound)
		}
	}
}
