package process

import (
	"context"
	"errors"
	"net"
	"strconv"
	"syscall"

	"github.com/awcp-mount/awcp-mount/daemon/task/internal/sandbox"
)

// OwnNetwork reports whether the command's loopback is another than this process's.
func (s *Supervisor) OwnNetwork() bool {
	return s.options.Kind == sandbox.Namespaces && s.options.Network != sandbox.Open
}

// Listen listens on the command's loopback.
func (s *Supervisor) Listen(ctx context.Context, address string) (net.Listener, error) {
	config := net.ListenConfig{Control: s.control()}
	config.SetMultipathTCP(false)
	return config.Listen(ctx, "tcp", address)
}

// Dial connects to a port on the command's loopback. Servers that are told "localhost" take either address.
func (s *Supervisor) Dial(ctx context.Context, port uint16) (*net.TCPConn, error) {
	var errs []error
	for _, host := range []string{"127.0.0.1", "::1"} {
		conn, err := (&net.Dialer{Control: s.control()}).DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(int(port))))
		if err == nil {
			return conn.(*net.TCPConn), nil
		}
		errs = append(errs, err)
	}
	return nil, errors.Join(errs...)
}

func (s *Supervisor) control() func(string, string, syscall.RawConn) error {
	if !s.OwnNetwork() {
		return nil
	}
	return s.swapSocket
}
