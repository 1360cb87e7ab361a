//go:build linux

package sandbox

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

// echoServer answers once its client has finished writing. It takes the ports as arguments.
const echoServer = `/usr/bin/python3 -c '
import socketserver, sys, threading
class Echo(socketserver.StreamRequestHandler):
    def handle(self): self.wfile.write(self.rfile.read())
for port in sys.argv[1:]:
    threading.Thread(target=socketserver.ThreadingTCPServer(("127.0.0.1", int(port)), Echo).serve_forever).start()' `

func echoes(address string, size int) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	sent := make([]byte, size)
	_, _ = rand.Read(sent)
	_, _ = conn.Write(sent)
	_ = conn.(*net.TCPConn).CloseWrite()
	got, err := io.ReadAll(conn)
	if err == nil && !bytes.Equal(got, sent) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func TestPortsReachTheOwner(t *testing.T) {
	harness.NeedPrograms(t, "/usr/bin/python3")
	harness.DetectRaces(t)
	onBothRunners(t, func(w *trial) {
		taken, err := net.Listen("tcp", "127.0.0.1:0")
		harness.Must(w.T, err)
		defer taken.Close()
		published := harness.FreeAddress()
		_, mine, _ := net.SplitHostPort(published)
		_, busy, _ := net.SplitHostPort(taken.Addr().String())

		w.start("touch ran", nil, "--publish", busy+":3000").Fails("cannot listen on 127.0.0.1:"+busy, "name another port")
		task := w.start(echoServer+"3000 "+busy, nil, "--publish", mine+":3000")
		task.Says("listens on port 3000, which is at " + published)
		task.Says(`listens on port ` + busy + `; "awcp-mount forward dlg_\w+ ` + busy + `"`)
		harness.Must(w.T, echoes(published, 5<<20))

		forwarded := strings.TrimSpace(w.Start("forward", "last", busy).Succeeds())
		if again := strings.TrimSpace(w.Start("forward", "last", busy).Succeeds()); forwarded == taken.Addr().String() || again != forwarded {
			w.T.Errorf("the port is at %s, and then at %s", forwarded, again)
		}
		harness.Must(w.T, echoes(forwarded, 10))
		// A port that the task does not listen on leads nowhere, although the executor's machine may.
		_, elsewhere, _ := net.SplitHostPort(forwarded)
		if echoes(strings.TrimSpace(w.Start("forward", "last", elsewhere).Succeeds()), 10) == nil {
			w.T.Error("a port outside the task was forwarded")
		}

		w.KillDaemon()
		harness.Eventually(w.T, func() error { return echoes(forwarded, 10) })
		w.Start("cancel", "last").Succeeds()
		task.Wait()
		if conn, err := net.Dial("tcp", published); err == nil {
			_ = conn.Close()
			w.T.Error("the port outlasts the lease")
		}
		w.Start("forward", "last", "3000").Fails("not running")
		harness.Must(w.T, harness.Absent(w.At("ran"))())
	})
}

// With Landlock alone the task shares the machine's loopback, but may not use it.
func TestForwardingDoesNotWidenTheSandbox(t *testing.T) {
	onRoutes(t, []string{"mount"}, func(w *trial) {
		s := newSite(w.T)
		for network, reached := range map[string]bool{"--allow-host=public.test": false, "--no-network": false, "--open-network": true} {
			task := w.start("echo started; exec sleep 600", []string{"--landlock-only", network})
			task.Says("started")
			response, err := http.Get("http://" + strings.TrimSpace(w.Start("forward", "last", s.port).Succeeds()))
			if err == nil {
				_ = response.Body.Close()
			}
			if (err == nil) != reached {
				w.T.Errorf("with %s, a request to the executor's own server gives the error %v", network, err)
			}
			w.Start("cancel", "last").Succeeds()
			task.Wait()
		}
	})
}

func TestPortsNeedALiveMount(t *testing.T) {
	onRoutes(t, []string{"archive"}, func(w *trial) { w.start("true", nil, "--publish", "3000").Fails("only the transport mount") })
}
