//go:build linux

// Package mount tests what programs see in a mount, and what reaches the source.
package mount

import (
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
