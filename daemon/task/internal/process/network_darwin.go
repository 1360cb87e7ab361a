package process

import (
	"errors"
	"syscall"
)

// On macOS a command has no network of its own.

func serveSockets() {}

func (*Supervisor) swapSocket(string, string, syscall.RawConn) error { return errors.ErrUnsupported }

func (*Supervisor) raiseLoopback() error { return nil }

// Listening knows of no ports.
func (*Supervisor) Listening() []uint16 { return nil }
