//go:build linux

// Package sandbox tests how a task is started and confined.
package sandbox

import (
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
