package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// Trust returns how each peer's work on each project has fared, by project and then by peer.
func (c *Client) Trust(ctx context.Context, request protocol.TrustRequest) ([]protocol.Trust, error) {
	query := url.Values{"peer": {request.Peer}, "dir": {request.Dir}}
	return repeat[[]protocol.Trust](ctx, c, http.MethodGet, "/trust?"+query.Encode(), none{})
}
