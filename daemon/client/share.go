package client

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// Share lends a directory until the lease ends, and returns the lease. It calls
// ready each time a daemon begins to serve it or renews it. If ctx ends first, the lease is
// left open but unserved for a while, for a request that resumes it.
func (c *Client) Share(ctx context.Context, request protocol.ShareRequest, ready func(protocol.Share)) (protocol.Delegation, error) {
	for held := false; ; {
		err := c.hold(ctx, request, func(share protocol.Share) {
			request.Resume, held = share.DelegationID, true
			ready(share)
		})
		if held {
			if lease, err := c.Get(ctx, request.Resume); err != nil || lease.State.Final() {
				return lease, err
			}
		}
		if err != nil && !daemonLeft(ctx, err) {
			return protocol.Delegation{}, err
		}
	}
}

func (c *Client) hold(ctx context.Context, request protocol.ShareRequest, ready func(protocol.Share)) error {
	response, err := send(ctx, c, http.MethodPost, "/share", request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for lines := json.NewDecoder(response.Body); ; {
		var share protocol.Share
		if lines.Decode(&share) != nil {
			return nil // the lease has ended or the daemon has left, and the record tells which
		}
		ready(share)
	}
}

// Finish ends a share as its holder says. Share then returns.
func (c *Client) Finish(ctx context.Context, id string, outcome protocol.Outcome) error {
	_, err := repeat[none](ctx, c, http.MethodPost, leaseRoute(id)+"/finish", outcome)
	return err
}
