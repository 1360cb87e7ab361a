package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// Approvals returns the requests that wait for the owner, oldest first.
func (c *Client) Approvals(ctx context.Context) ([]protocol.Approval, error) {
	return repeat[[]protocol.Approval](ctx, c, http.MethodGet, "/approvals", none{})
}

// Decide answers a request, and returns it. id may be a unique prefix, or "last".
func (c *Client) Decide(ctx context.Context, id string, decision protocol.Decision) (protocol.Approval, error) {
	return call[protocol.Approval](ctx, c, http.MethodPost, "/approvals/"+url.PathEscape(id), decision)
}
