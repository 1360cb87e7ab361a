package netsim

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A link is one proxied connection: the client's socket and the target's.
type link struct {
	client *net.TCPConn
	ctx    context.Context // ends when the link is cut
	cancel context.CancelFunc
	silent atomic.Bool

	mu      sync.Mutex
	sockets []*net.TCPConn
}

func newLink(client *net.TCPConn) *link {
	ctx, cancel := context.WithCancel(context.Background())
	return &link{client: client, ctx: ctx, cancel: cancel, sockets: []*net.TCPConn{client}}
}

// run carries both directions until each has ended, or the link is cut.
func (l *link) run(target string, up, down *wire) {
	defer l.close()
	if server := l.dial(target); server != nil {
		var directions sync.WaitGroup
		directions.Go(func() { l.carry(server, l.client, up) })
		directions.Go(func() { l.carry(l.client, server, down) })
		directions.Wait()
	}
	if l.silent.Load() {
		// Closing a socket would tell its peer something, so hold both open.
		_, _ = io.Copy(io.Discard, l.client)
		<-l.ctx.Done()
	}
}

// dial returns nil if the link is silent or cut, or the target unreachable.
func (l *link) dial(target string) *net.TCPConn {
	if l.silent.Load() {
		return nil
	}
	conn, err := new(net.Dialer).DialContext(l.ctx, "tcp", target)
	if err != nil {
		return nil
	}
	server := conn.(*net.TCPConn)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sockets = append(l.sockets, server)
	if l.ctx.Err() != nil {
		return nil
	}
	return server
}

// carry copies one direction, as late as w makes it.
func (l *link) carry(dst, src *net.TCPConn, w *wire) {
	ctx, stopFilling := context.WithCancel(l.ctx)
	line := newDelayLine(w)
	var filler sync.WaitGroup
	filler.Go(func() { line.fill(ctx, src) })
	defer func() {
		stopFilling()
		_ = src.SetReadDeadline(time.Now())
		filler.Wait()
	}()

	for {
		data, readErr := line.next(ctx)
		switch {
		case l.silent.Load():
			if readErr != nil {
				return
			}
		case errors.Is(readErr, io.EOF):
			_ = dst.CloseWrite()
			return
		case readErr != nil:
			l.close()
			return
		default:
			// If dst is gone, its last words may still be on their way to src, so
			// only this direction ends.
			if _, err := dst.Write(data); err != nil && !l.silent.Load() {
				return
			}
		}
	}
}

func (l *link) silence() {
	l.silent.Store(true)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, socket := range l.sockets {
		// A write that is blocked now must not complete later.
		_ = socket.SetWriteDeadline(time.Now())
	}
}

// cut closes the link so that both peers see a reset, not a clean end.
func (l *link) cut() {
	l.mu.Lock()
	for _, socket := range l.sockets {
		_ = socket.SetLinger(0)
	}
	l.mu.Unlock()
	l.close()
}

func (l *link) close() {
	l.cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, socket := range l.sockets {
		socket.Close()
	}
}
