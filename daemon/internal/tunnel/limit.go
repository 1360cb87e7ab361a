package tunnel

import (
	"context"
	"net"
	"sync"
)

// maxConnections keeps one listener from using up its process's descriptors.
const maxConnections = 512

// Limit has connections past a bound wait, until ctx ends. Those that it accepts are Streams, which netutil's are not.
func Limit(ctx context.Context, tcp net.Listener) net.Listener {
	return limited{tcp, ctx.Done(), make(chan struct{}, maxConnections)}
}

type limited struct {
	net.Listener
	ended <-chan struct{}
	slots chan struct{}
}

func (l limited) Accept() (net.Conn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.ended:
		return nil, net.ErrClosed
	}
	release := sync.OnceFunc(func() { <-l.slots })
	conn, err := l.Listener.Accept()
	if err != nil {
		release()
		return nil, err
	}
	return counted{conn.(*net.TCPConn), release}, nil
}

type counted struct {
	*net.TCPConn
	release func()
}

func (c counted) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}
