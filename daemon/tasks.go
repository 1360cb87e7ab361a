package daemon

import (
	"context"
	"net"
	"net/http"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/delegator"
	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/daemon/internal/socket"
	"github.com/awcp-mount/awcp-mount/protocol"
)

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// notForTasks keeps an open lease's task from speaking as the owner. The sandbox
// keeps it from the token; this also stops one that has no sandbox, and tries the obvious.
func notForTasks(d *delegator.Delegator, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _ := r.Context().Value(connKey{}).(net.Conn)
		if slices.ContainsFunc(socket.TasksOf(conn), func(id string) bool {
			lease, err := d.Get(id)
			return err == nil && !lease.State.Final()
		}) {
			httpapi.Fail(w, http.StatusForbidden, protocol.Errorf(protocol.AuthFailed, "a task cannot do that in its owner's place").WithHint("run it in another terminal"))
			return
		}
		next.ServeHTTP(w, r)
	})
}
