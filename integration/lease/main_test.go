//go:build linux

// Package lease tests a lease from its invitation to its end: transports, grants, approvals and peers.
package lease

import (
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
