// Package testenv decides which tests run, and at what size.
package testenv

import (
	"os"
	"testing"
)

// Skip skips a test that this machine cannot run. CI must be able to run them all, so there it fails.
func Skip(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("cannot run in CI: %s", reason)
	}
	t.Skip(reason)
}
