//go:build linux

package integration

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	naming "github.com/prometheus/common/model"
)

// A target is a daemon of either role, as its operator reaches it.
type target struct {
	t          *testing.T
	url, token string
}

// targets returns the daemon, which must have --listen, and an executor.
func (w *world) targets(e executor) (delegator, executor target) {
	w.t.Helper()
	token, err := os.ReadFile(filepath.Join(w.home, "executor.token"))
	must(w.t, err)
	url, daemonToken, _ := strings.Cut(w.daemon.says(`may use (\S+)`), "/token/")
	return target{w.t, url, daemonToken}, target{w.t, "http://" + e.address(), strings.TrimSpace(string(token))}
}

// get keeps no connection, which would count among the daemon's descriptors.
func (tg target) get(route string, header http.Header) (status int, body string) {
	tg.t.Helper()
	request, err := http.NewRequestWithContext(tg.t.Context(), http.MethodGet, tg.url+route, nil)
	must(tg.t, err)
	request.Header, request.Close = header, true
	response, err := http.DefaultClient.Do(request)
	must(tg.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(tg.t, err)
	return response.StatusCode, string(text)
}

func (tg target) bearer() http.Header { return http.Header{"Authorization": {"Bearer " + tg.token}} }

// figures are by name, followed by each label's value after a space. A histogram gives its count.
type figures map[string]float64

func (tg target) scrape() figures {
	tg.t.Helper()
	status, text := tg.get("/metrics", tg.bearer())
	parser := expfmt.NewTextParser(naming.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if status != http.StatusOK || err != nil {
		tg.t.Fatalf("status %d, %v: %s", status, err, text)
	}
	found := figures{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			key := name
			for _, label := range metric.GetLabel() {
				key += " " + label.GetValue()
			}
			found[key] = metric.GetCounter().GetValue() + metric.GetGauge().GetValue() + float64(metric.GetHistogram().GetSampleCount())
		}
	}
	return found
}

// shows waits until each figure is from least to most.
func (tg target) shows(want map[string][2]float64) {
	tg.t.Helper()
	eventually(tg.t, func() error {
		got := tg.scrape()
		for name, bounds := range want {
			if value, found := got[name]; !found || value < bounds[0] || value > bounds[1] {
				return fmt.Errorf("%s is %v (found: %t), want %v to %v", name, value, found, bounds[0], bounds[1])
			}
		}
		return nil
	})
}
