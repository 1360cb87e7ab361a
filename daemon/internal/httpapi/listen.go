package httpapi

import (
	"errors"
	"net"
	"strings"
	"syscall"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// Listen listens on a TCP address that a user gave.
func Listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", strings.TrimSpace(address))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, protocol.Errorf(protocol.SetupFailed, "the address %s is already in use", address).
			WithHint("stop what is using it, or choose another port with --listen")
	case err != nil:
		return nil, protocol.Errorf(protocol.SetupFailed, "cannot listen on %q: %v", address, errors.Unwrap(err)).
			WithHint("give --listen an address of this machine, as HOST:PORT")
	}
	return listener, nil
}
