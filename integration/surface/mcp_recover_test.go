//go:build linux

package surface

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestMCPRecoverAfterAKilledDaemon(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	m := startModel(w, w.StartExecutor().URL)
	r := m.succeeds("delegate", toolTask("touch early; "+w.UntilResumed()+"; echo late > file", "background", true))
	harness.Eventually(t, harness.Exists(w.At("early")))
	w.Daemon.Kill()
	w.Resume()
	w.StartDaemon()
	if r = m.succeeds("delegate_recover", r.args("peer_url", r.PeerURL)); r.State != protocol.StateCompleted || r.Changes.Added != 2 {
		t.Errorf("the result is %+v", r)
	}
	harness.Must(t, harness.Holds(w.At("file"), "late\n")())
}

// faultyProxy loses the content of each snapshot, until mend is called.
func faultyProxy(w *harness.World, e harness.Executor) (proxyURL string, mend func()) {
	var mended atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: e.Address()})
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if !mended.Load() && strings.HasSuffix(r.URL.Path, "/snapshot") {
			return
		}
		proxy.ServeHTTP(reply, r)
	}))
	w.AtEnd(server.Close)
	return server.URL, func() { mended.Store(true) }
}

func TestMCPRecoverAfterAFailedDownload(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	harness.Put(t, w.At("file"), "old\n")
	proxy, mend := faultyProxy(w, w.StartExecutor())
	agreeToApply(w)
	m := startModel(w, proxy, "--transport", "archive")
	r := m.fails("delegate", toolTask("echo new > file; echo done"), "delegate_recover")
	w.Start("recover", r.ID).Fails("checksum")
	w.Daemon.Kill()
	w.StartDaemon()
	mend()
	if r = m.succeeds("delegate_recover", r.args()); strings.TrimSpace(r.Summary) != "done" || r.Changes.Modified != 1 {
		t.Errorf("the result is %+v", r)
	}
	harness.Must(t, harness.Holds(w.At("file"), "old\n")())
	w.Start("recover", r.ID).Succeeds()
	m.succeeds("delegate_apply_snapshot", r.args("snapshot_id", r.Snapshots[0].ID))
	harness.Must(t, harness.Holds(w.At("file"), "new\n")())
	if left := w.ArchiveFiles(); left != nil {
		t.Errorf("left behind: %v", left)
	}
}

func TestMCPRecoverAfterExpiryOutOfReach(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	address := harness.FreeAddress()
	e := w.StartExecutor("--listen", address)
	m := startModel(w, e.URL)
	r := m.succeeds("delegate", toolTask("touch begun; "+w.UntilResumed(), "background", true, "ttl_seconds", 3))
	harness.Eventually(t, harness.Exists(w.At("begun")))
	e.Kill()
	m.fails("delegate_output", r.args("block", true), "delegate_recover")
	m.fails("delegate_recover", r.args(), "cannot reach")
	w.StartExecutor("--listen", address)
	m.fails("delegate_recover", r.args(), "has since reported")
	if lease := w.Ends(protocol.StateExpired, protocol.Expired); lease.Recoverable {
		t.Error("the lease is still recoverable")
	}
}
