//go:build linux

package integration

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestMCPRecoverAfterAKilledDaemon(t *testing.T) {
	w := newWorld(t)
	m := w.startModel(w.startExecutor().url)
	r := m.succeeds("delegate", toolTask("touch early; "+w.archivePause()+"; echo late > file", "background", true))
	eventually(t, exists(w.at("early")))
	w.daemon.kill()
	w.archiveResume()
	w.startDaemon()
	if r = m.succeeds("delegate_recover", r.args("peer_url", r.PeerURL)); r.State != protocol.StateCompleted || r.Changes.Added != 2 {
		t.Errorf("the result is %+v", r)
	}
	must(t, holds(w.at("file"), "late\n")())
}

// faultyProxy loses the content of each snapshot, until mend is called.
func (w *world) faultyProxy(e executor) (proxyURL string, mend func()) {
	var mended atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: e.address()})
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if !mended.Load() && strings.HasSuffix(r.URL.Path, "/snapshot") {
			return
		}
		proxy.ServeHTTP(reply, r)
	}))
	w.atEnd(server.Close)
	return server.URL, func() { mended.Store(true) }
}

func TestMCPRecoverAfterAFailedDownload(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("file"), "old\n")
	proxy, mend := w.faultyProxy(w.startExecutor())
	m := w.startModel(proxy, "--transport", "archive")
	r := m.fails("delegate", toolTask("echo new > file; echo done"), "delegate_recover")
	w.start("recover", r.ID).fails("checksum")
	w.daemon.kill()
	w.startDaemon()
	mend()
	if r = m.succeeds("delegate_recover", r.args()); strings.TrimSpace(r.Summary) != "done" || r.Changes.Modified != 1 {
		t.Errorf("the result is %+v", r)
	}
	must(t, holds(w.at("file"), "old\n")())
	w.start("recover", r.ID).succeeds()
	m.succeeds("delegate_apply_snapshot", r.args("snapshot_id", r.Snapshots[0].ID))
	must(t, holds(w.at("file"), "new\n")())
	if left := w.archiveFiles(); left != nil {
		t.Errorf("left behind: %v", left)
	}
}

func TestMCPRecoverAfterExpiryOutOfReach(t *testing.T) {
	w := newWorld(t)
	address := freeAddress()
	e := w.startExecutor("--listen", address)
	m := w.startModel(e.url)
	r := m.succeeds("delegate", toolTask("touch begun; "+w.archivePause(), "background", true, "ttl_seconds", 3))
	eventually(t, exists(w.at("begun")))
	e.kill()
	m.fails("delegate_output", r.args("block", true), "delegate_recover")
	m.fails("delegate_recover", r.args(), "cannot reach")
	w.startExecutor("--listen", address)
	m.fails("delegate_recover", r.args(), "has since reported")
	if lease := w.ends(protocol.StateExpired, protocol.Expired); lease.Recoverable {
		t.Error("the lease is still recoverable")
	}
}
