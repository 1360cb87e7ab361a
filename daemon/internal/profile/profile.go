// Package profile serves the runtime's profiles to "go tool pprof".
//
// net/http/pprof is not used, because importing it would put them, unguarded,
// on the http.DefaultServeMux of every program that embeds a daemon.
package profile

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"strconv"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Prefix begins every route.
const Prefix = "/debug/pprof/"

// Handler serves those who bear token.
func Handler(token string) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+Prefix+"{$}", getIndex)
	routes.HandleFunc("GET "+Prefix+"{name}", getSnapshot)
	routes.Handle("GET "+Prefix+"profile", recording("30", pprof.StartCPUProfile, pprof.StopCPUProfile))
	routes.Handle("GET "+Prefix+"trace", recording("1", trace.Start, trace.Stop))
	return httpapi.Guard(token, routes)
}

func getIndex(w http.ResponseWriter, _ *http.Request) {
	for _, profile := range pprof.Profiles() {
		fmt.Fprintln(w, profile.Name())
	}
	fmt.Fprintln(w, "profile\ntrace")
}

func getSnapshot(w http.ResponseWriter, r *http.Request) {
	profile := pprof.Lookup(r.PathValue("name"))
	if profile == nil {
		httpapi.Fail(w, http.StatusNotFound, protocol.Errorf(protocol.NotFound, "there is no such profile").WithHint(Prefix+" lists them"))
		return
	}
	if r.FormValue("gc") == "1" {
		runtime.GC()
	}
	debug, _ := strconv.Atoi(r.FormValue("debug"))
	_ = profile.WriteTo(w, debug)
}

func recording(defaultSeconds string, start func(io.Writer) error, stop func()) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		length, err := time.ParseDuration(cmp.Or(r.FormValue("seconds"), defaultSeconds) + "s")
		if err != nil || length <= 0 {
			httpapi.Fail(w, http.StatusBadRequest, protocol.Errorf(protocol.InvalidRequest, "seconds must be a number above 0"))
			return
		}
		if err := start(w); err != nil {
			httpapi.Fail(w, http.StatusConflict, err)
			return
		}
		defer stop()
		select {
		case <-time.After(length):
		case <-r.Context().Done():
		}
	}
}
