package client

import (
	"context"
	"io"
	"net/http"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// Compare sums up leases. A group of attempts, by its name or its id, stands for them all, and no ids at all for the latest group.
func (c *Client) Compare(ctx context.Context, ids ...string) ([]protocol.Compared, error) {
	return repeat[[]protocol.Compared](ctx, c, http.MethodPost, "/compare", protocol.CompareRequest{Leases: ids, Dirs: c.dirs})
}

// Difference writes the patch that leads from the result of one lease to that of another, whose id must be whole.
func (c *Client) Difference(ctx context.Context, from, to string, w io.Writer) error {
	return stream(ctx, c, http.MethodGet, leaseRoute(from)+"/difference/"+to, none{}, copyTo(w))
}

// RecordCheck keeps the result of a check with the lease whose work it tried.
func (c *Client) RecordCheck(ctx context.Context, id string, check protocol.Check) (protocol.Delegation, error) {
	return repeat[protocol.Delegation](ctx, c, http.MethodPost, leaseRoute(id)+"/check", check)
}
