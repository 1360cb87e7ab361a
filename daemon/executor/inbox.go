package executor

import (
	"context"
	"net"
	"sync"
)

// An inbox holds the connections that a delegator dials for a task's mounts.
type inbox struct {
	conns  chan net.Conn
	closed chan struct{}

	mu     sync.Mutex
	latest net.Conn
}

func newInbox() *inbox { return &inbox{conns: make(chan net.Conn), closed: make(chan struct{})} }

// offer hands over a connection. The delegator dials only when it has given up
// on the last one, so that is closed without waiting for it to time out.
func (i *inbox) offer(conn net.Conn) {
	i.mu.Lock()
	previous := i.latest
	i.latest = conn
	i.mu.Unlock()
	if previous != nil {
		_ = previous.Close()
	}
	select {
	case i.conns <- conn:
	case <-i.closed:
		_ = conn.Close()
	}
}

func (i *inbox) take(ctx context.Context) (net.Conn, error) {
	select {
	case conn := <-i.conns:
		return conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (i *inbox) close() { close(i.closed) }
