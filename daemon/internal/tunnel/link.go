package tunnel

import (
	"context"
	"net"

	"github.com/awcp-mount/awcp-mount/mux"
)

// Answer joins each connection that a delegator asks for to what dial returns, on
// one link after another, until ctx ends. The connections end with ctx or their link.
func Answer(ctx context.Context, links *mux.Redialer, dial func(ctx context.Context, port uint16) (*net.TCPConn, error)) {
	for {
		link, err := links.Link(ctx)
		if err != nil {
			return
		}
		answerLink(ctx, link, dial)
	}
}

func answerLink(ctx context.Context, link *mux.Link, dial func(context.Context, uint16) (*net.TCPConn, error)) {
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	for {
		channel, port, err := link.AcceptPort(ctx)
		if err != nil {
			return
		}
		// Nobody waits for these: closing a channel takes the peer's answer, or the link's end.
		go func() {
			defer channel.Close()
			if conn, err := dial(ctx, port); err == nil {
				Join(ctx, channel, conn)
			}
		}()
	}
}
