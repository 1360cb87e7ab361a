package local

import (
	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// fallocate is not offered; programs then write zeros themselves.
func fallocate(int, int64, int64, wire.Flags) error { return unix.ENOTSUP }
