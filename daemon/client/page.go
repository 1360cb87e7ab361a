package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/awcp-mount/awcp-mount/daemon/internal/page"
)

// ServePage has the daemon serve the owner's web page until ctx ends. listen is a loopback
// address, or empty for any port. ready is called once, with a URL that holds the page's
// token. It leads to the lease id, unless that is empty.
func (c *Client) ServePage(ctx context.Context, listen, id string, ready func(url string)) error {
	view := ""
	if id != "" {
		lease, err := c.Get(ctx, id)
		if err != nil {
			return err
		}
		view = "/lease/" + lease.ID
	}
	for place := (page.Place{Address: listen}); ; {
		err := stream(ctx, c, http.MethodPost, "/page", place, func(body io.Reader) error {
			first := place.Token == ""
			if err := json.NewDecoder(body).Decode(&place); err != nil {
				return err
			}
			if first {
				ready("http://" + place.Address + "/#" + place.Token + view)
			}
			_, _ = io.Copy(io.Discard, body) // until the daemon leaves
			return nil
		})
		if ctx.Err() != nil {
			return nil //nolint:nilerr // That is how it is meant to end.
		}
		if err != nil && !daemonLeft(ctx, err) {
			return err
		}
	}
}
