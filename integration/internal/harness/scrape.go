//go:build linux

package harness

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

// A Target is a daemon of either role, as its operator reaches it.
type Target struct {
	T          *testing.T
	URL, token string
}

// Targets returns the daemon, which must have --listen, and an executor.
func (w *World) Targets(e Executor) (delegator, executor Target) {
	w.T.Helper()
	token, err := os.ReadFile(filepath.Join(w.Home, "executor.token"))
	Must(w.T, err)
	url, daemonToken, _ := strings.Cut(w.Daemon.Says(`may use (\S+)`), "/token/")
	return Target{w.T, url, daemonToken}, Target{w.T, "http://" + e.Address(), strings.TrimSpace(string(token))}
}

// Get keeps no connection, which would count among the daemon's descriptors.
func (tg Target) Get(route string, header http.Header) (status int, body string) {
	tg.T.Helper()
	request, err := http.NewRequestWithContext(tg.T.Context(), http.MethodGet, tg.URL+route, nil)
	Must(tg.T, err)
	request.Header, request.Close = header, true
	response, err := http.DefaultClient.Do(request)
	Must(tg.T, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	Must(tg.T, err)
	return response.StatusCode, string(text)
}

// Bearer returns the header that has the token.
func (tg Target) Bearer() http.Header { return http.Header{"Authorization": {"Bearer " + tg.token}} }

// Figures are by name, followed by each label's value after a space. A histogram gives its count.
type Figures map[string]float64

func (tg Target) scrape() Figures {
	tg.T.Helper()
	status, text := tg.Get("/metrics", tg.Bearer())
	parser := expfmt.NewTextParser(naming.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if status != http.StatusOK || err != nil {
		tg.T.Fatalf("status %d, %v: %s", status, err, text)
	}
	found := Figures{}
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

// Shows waits until each figure is from least to most.
func (tg Target) Shows(want map[string][2]float64) {
	tg.T.Helper()
	Eventually(tg.T, func() error {
		got := tg.scrape()
		for name, bounds := range want {
			if value, found := got[name]; !found || value < bounds[0] || value > bounds[1] {
				return fmt.Errorf("%s is %v (found: %t), want %v to %v", name, value, found, bounds[0], bounds[1])
			}
		}
		return nil
	})
}
