//go:build linux

// Package surface tests what people and programs meet: commands, MCP, the page, metrics, docs and the exported API.
package surface

import (
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
