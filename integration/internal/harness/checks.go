//go:build linux

package harness

import (
	"testing"
	"time"
)

// Patience bounds any one wait. It is generous, since nothing here measures speed.
const Patience = 2 * time.Minute

// Eventually fails the test unless check passes in time.
func Eventually(t *testing.T, check func() error) {
	t.Helper()
	Within(t, Patience, check)
}

// Within fails the test unless check passes before the limit.
func Within(t *testing.T, limit time.Duration, check func() error) {
	t.Helper()
	for deadline, pause := time.Now().Add(limit), time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		began := time.Now()
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", limit, err)
		}
		// A costly check, such as one that starts a process, leaves most of the time to what it waits for.
		time.Sleep(min(max(pause, 2*time.Since(began)), 250*time.Millisecond, time.Until(deadline)))
	}
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
