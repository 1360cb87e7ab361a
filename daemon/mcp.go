package daemon

import (
	"context"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/daemon/internal/mcpserver"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// MCPOptions bound what a model may ask for.
type MCPOptions struct {
	// Home is that of the daemon.
	Home string
	// Peers are URLs, names or pairing strings. The default is a local executor on its usual port, then those paired.
	Peers []string
	// Dirs may be lent, as may the MCP client's roots. A leading ~ is the user's home.
	Dirs []string
	// Request is what each delegation starts from. Its terms, which need a TTL, and its snapshot mode can only be tightened.
	Request protocol.Request
	// Version is the program's, which the client is told.
	Version string
}

// ServeMCP serves the Model Context Protocol on standard input and output,
// until the input or ctx ends. The leases are the daemon's, and go on.
func ServeMCP(ctx context.Context, leases *client.Client, options MCPOptions) error {
	return mcpserver.Serve(ctx, leases, mcpserver.Config(options))
}
