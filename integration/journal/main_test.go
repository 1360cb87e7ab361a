//go:build linux

// Package journal tests what the owner can do with a task's changes: log, undo, replay and review.
package journal

import (
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
