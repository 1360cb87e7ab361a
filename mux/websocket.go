package mux

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/coder/websocket"
)

// DialWebSocket opens a WebSocket to url, as a connection for Server or Client.
// ctx bounds only the dial.
func DialWebSocket(ctx context.Context, client *http.Client, url string) (net.Conn, error) {
	socket, response, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial closes it.
	if err != nil {
		if response != nil && response.StatusCode/100 == 4 {
			return nil, fmt.Errorf("%w: %s", ErrRefused, response.Status)
		}
		return nil, err
	}
	return newSocketConn(socket), nil
}

// AcceptWebSocket answers DialWebSocket. The connection outlives the handler.
// On failure the response has been written.
func AcceptWebSocket(w http.ResponseWriter, r *http.Request) (net.Conn, error) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil, err
	}
	return newSocketConn(socket), nil
}

type socketConn struct {
	net.Conn
	socket *websocket.Conn
}

func newSocketConn(socket *websocket.Conn) net.Conn {
	return &socketConn{websocket.NetConn(context.Background(), socket, websocket.MessageBinary), socket}
}

// Close skips the closing handshake, which takes seconds to give up on a dead link.
func (c *socketConn) Close() error {
	err := c.socket.CloseNow()
	_ = c.Conn.Close() // stops the deadline timers
	return err
}
