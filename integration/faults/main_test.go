//go:build linux

// Package faults cuts links, kills processes and fills disks, and checks that no work is lost.
package faults

import (
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
