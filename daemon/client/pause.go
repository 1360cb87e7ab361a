package client

import (
	"context"
	"net/http"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// Pause freezes a lease's task, waits for what it has written, and makes a checkpoint.
func (c *Client) Pause(ctx context.Context, id string) (protocol.Delegation, error) {
	return act(ctx, c, id, http.MethodPost, "/pause", none{})
}

// Resume lets a paused task go on. With Step, it returns when the task has been paused again, or has ended.
func (c *Client) Resume(ctx context.Context, id string, how protocol.Resumption) (protocol.Delegation, error) {
	return call[protocol.Delegation](ctx, c, http.MethodPost, leaseRoute(id)+"/resume", how)
}

// Pass gives the daemon a call from the task of a share that is supervised. Its orders come as events.
func (c *Client) Pass(ctx context.Context, id string, made protocol.Call) error {
	_, err := repeat[none](ctx, c, http.MethodPost, leaseRoute(id)+"/call", made)
	return err
}
