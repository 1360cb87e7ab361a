package testenv

import "testing"

// Size returns quick under -short, which "make test" sets, and otherwise full.
func Size[T any](quick, full T) T {
	if testing.Short() {
		return quick
	}
	return full
}

// Soak leaves a test to "make soak", which does not set -short.
func Soak(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip(`"make soak" runs it`)
	}
}

// SoakUnless is Soak for each variant of a test but those that are quick, of which there must be one.
func SoakUnless(t *testing.T, quick bool) {
	t.Helper()
	if !quick {
		Soak(t)
	}
}
