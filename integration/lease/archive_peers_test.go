//go:build linux

package lease

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// archiveMock is an executor that speaks as the reference does, and answers any task with these files.
func archiveMock(w *harness.World, files map[string]string) string {
	var result bytes.Buffer
	packed := zip.NewWriter(&result)
	for name, content := range files {
		file, err := packed.Create(name)
		harness.Must(w.T, err)
		_, _ = io.WriteString(file, content)
	}
	harness.Must(w.T, packed.Close())
	snapshot, _ := json.Marshal(result.Bytes())
	started, routes := make(chan struct{}, 1), http.NewServeMux()
	routes.HandleFunc("POST /awcp", func(reply http.ResponseWriter, r *http.Request) {
		var header protocol.Header
		if _ = json.NewDecoder(r.Body).Decode(&header); header.Type == protocol.TypeStart {
			started <- struct{}{}
			return
		}
		_ = json.NewEncoder(reply).Encode(protocol.Accept{Header: protocol.NewHeader(protocol.TypeAccept, header.DelegationID), WorkDir: protocol.WorkDir{Path: "/mock"}})
	})
	routes.HandleFunc("GET /awcp/tasks/{id}/events", func(reply http.ResponseWriter, r *http.Request) {
		reply.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(reply).Flush()
		select {
		case <-started:
			fmt.Fprintf(reply, "data: {\"type\":\"snapshot\",\"snapshotId\":\"s\",\"snapshotBase64\":%s}\n\ndata: {\"type\":\"done\",\"summary\":\"ok\"}\n\n", snapshot)
		case <-r.Context().Done():
		}
	})
	server := httptest.NewServer(routes)
	w.AtEnd(server.Close)
	return server.URL
}

func TestArchiveReadOnly(t *testing.T) {
	for name, start := range map[string]func(*harness.World) string{
		"ours": func(w *harness.World) string { return w.StartExecutor().URL },
		"mock": func(w *harness.World) string {
			return archiveMock(w, map[string]string{"code/file": "new", "docs/file": "new", "docs/more": "new"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorld(t)
			harness.Put(t, w.At("file"), "old")
			w.Sh(w.Mkdir("docs"), "echo old | tee file > other")
			before := w.Sh(w.Path("docs"), harness.ListTree)
			args := []string{
				"delegate", "code=" + w.Src, "docs=" + w.Path("docs") + ":ro", "--transport", "archive", "--peer", start(w),
				"--prompt", "printf new | tee ../docs/file ../docs/more > file; rm ../docs/other",
			}
			w.Start(append(args, "--read-only")...).Succeeds()
			w.Start("apply", "last").Fails("no such snapshot")
			harness.Must(t, harness.Holds(w.At("file"), "old")())
			w.Start(args...).Succeeds()
			harness.Must(t, harness.Holds(w.At("file"), "new")())
			if after := w.Sh(w.Path("docs"), harness.ListTree); after != before {
				t.Errorf("the read-only resource had:\n%s\nand has:\n%s", before, after)
			}
		})
	}
}

func TestArchiveBadResultChangesNothing(t *testing.T) {
	w := harness.NewWorld(t)
	harness.Put(t, w.At("file"), "old")
	w.Delegate(archiveMock(w, map[string]string{"workspace/file": "new", "workspace/../escaped": "new"}), "any").Fails("not a plain path", "nothing was applied")
	harness.Must(t, errors.Join(harness.Holds(w.At("file"), "old")(), harness.Absent(w.Path("escaped"))()))
}

// archiveProxy stands before an executor, and passes the bodies of one route through filter.
func archiveProxy(w *harness.World, e harness.Executor, route string, filter func(io.Reader) io.Reader) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: e.Address()})
	proxy.ErrorHandler = func(reply http.ResponseWriter, _ *http.Request, _ error) { reply.WriteHeader(http.StatusBadGateway) }
	wrap := func(body io.ReadCloser) io.ReadCloser {
		return struct {
			io.Reader
			io.Closer
		}{filter(body), body}
	}
	proxy.ModifyResponse = func(response *http.Response) error {
		if strings.HasSuffix(response.Request.URL.Path, "/snapshot") && route == "snapshot" {
			response.Body = wrap(response.Body)
		}
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && route == "workspace" {
			r.Body = wrap(r.Body)
		}
		proxy.ServeHTTP(reply, r)
	}))
	w.AtEnd(server.Close)
	return server.URL
}

func TestArchiveWrongChecksums(t *testing.T) {
	for _, route := range []string{"workspace", "snapshot"} {
		t.Run(route, func(t *testing.T) {
			w := harness.NewWorld(t)
			harness.Put(t, w.At("file"), "old")
			peer := archiveProxy(w, w.StartExecutor(), route, func(body io.Reader) io.Reader {
				content, _ := io.ReadAll(body)
				content[10] ^= 1 // a time, which no CRC covers
				return bytes.NewReader(content)
			})
			w.DelegateCopy(peer, "echo new > file").Fails("checksum")
			if lease := w.Ends(protocol.StateError, protocol.ChecksumMismatch); lease.Snapshots != nil {
				t.Errorf("staged: %+v", lease.Snapshots)
			}
			harness.Must(t, harness.Holds(w.At("file"), "old")())
		})
	}
}

// An archiveTrickle is slow until hurry is closed.
type archiveTrickle struct {
	io.Reader
	hurry chan struct{}
}

func (r archiveTrickle) Read(into []byte) (int, error) {
	select {
	case <-r.hurry:
	case <-time.After(10 * time.Millisecond):
	}
	return r.Reader.Read(into)
}

func TestArchiveProgressBar(t *testing.T) {
	w := harness.NewWorld(t)
	noise, hurry := make([]byte, 16<<20), make(chan struct{})
	_, _ = rand.Read(noise)
	harness.Must(t, os.WriteFile(w.At("noise"), noise, 0o644))
	peer := archiveProxy(w, w.StartExecutor(), "workspace", func(body io.Reader) io.Reader { return archiveTrickle{body, hurry} })
	task, _ := w.OnTerminal("delegate", w.Src, "--transport", "archive", "--peer", peer, "--prompt", "true")
	task.Says(`sending +\d+% \|`)
	close(hurry)
	task.Succeeds()
}
