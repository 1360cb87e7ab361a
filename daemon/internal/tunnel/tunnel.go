// Package tunnel joins byte streams, and carries a task's ports over its lease's link.
package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/awcp-mount/awcp-mount/mux/backoff"
)

// A Stream can be closed for writing alone, as a TCP connection can.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Join copies both ways until both have ended, one has broken, or ctx ends. It closes both.
func Join(ctx context.Context, a, b Stream) {
	cut := func() { _, _ = a.Close(), b.Close() }
	defer cut()
	defer context.AfterFunc(ctx, cut)()
	pour := func(to, from Stream) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			cut()
		}
	}
	var other sync.WaitGroup
	other.Go(func() { pour(a, b) })
	pour(b, a)
	other.Wait()
}

// Serve joins each connection of a TCP listener to what dial returns, until ctx ends. It closes the listener.
func Serve(ctx context.Context, listener net.Listener, dial func(context.Context) (Stream, error)) {
	var joined sync.WaitGroup
	defer joined.Wait()
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for limited, retry := Limit(ctx, listener), new(backoff.Backoff); ; {
		conn, err := limited.Accept()
		if err != nil {
			if errors.Is(err, net.ErrClosed) || !retry.Wait(ctx) {
				return
			}
			continue
		}
		joined.Go(func() {
			defer conn.Close()
			if far, err := dial(ctx); err == nil {
				Join(ctx, conn.(Stream), far)
			}
		})
	}
}
