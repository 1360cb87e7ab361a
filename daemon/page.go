package daemon

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"net/http"

	"github.com/awcp-mount/awcp-mount/daemon/delegator"
	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/daemon/internal/page"
)

// holdPage serves the owner's page for as long as its asker stays, or until ctx ends. Its token dies with it.
func holdPage(ctx context.Context, d *delegator.Delegator) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked, ok := httpapi.Parse[page.Place](w, r)
		if !ok {
			return
		}
		if ctx.Err() != nil {
			httpapi.Fail(w, http.StatusServiceUnavailable, delegator.ErrClosed)
			return
		}
		listeners, err := listenOnLoopback(cmp.Or(asked.Address, "127.0.0.1:0"))
		if err != nil {
			httpapi.Fail(w, http.StatusBadRequest, err)
			return
		}
		place := page.Place{Address: listeners[0].Addr().String(), Token: cmp.Or(asked.Token, rand.Text())}
		httpapi.Reply(w, place)
		_ = http.NewResponseController(w).Flush()

		held, release := context.WithCancel(ctx)
		defer release()
		defer context.AfterFunc(r.Context(), release)()
		server := &http.Server{Handler: page.Handler(d.Handler(place.Token)), BaseContext: func(net.Listener) context.Context { return held }}
		_ = serve(held, server, listeners, server.Close) // the asker asks again
	})
}
