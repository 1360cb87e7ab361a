//go:build linux

package harness

import (
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// racing has the names of the tests that have called DetectRaces.
var racing sync.Map

// DetectRaces gives the product the race detector even if the tests lack it, as a test of faults or of concurrency must.
// Call it from the top-level test, before any world is made.
func DetectRaces(t *testing.T) { racing.Store(t.Name(), true) }

func detectsRaces(t *testing.T) bool {
	top, _, _ := strings.Cut(t.Name(), "/")
	_, asked := racing.Load(top)
	info, _ := debug.ReadBuildInfo()
	return asked || slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
