// Package mcpserver offers a daemon's leases to a model, as MCP tools.
//
// The model chooses every argument, so each is checked against the Config and
// the client's roots. Tasks and peers choose much of what is returned, so all
// of that is bounded. Nothing about a lease is remembered here.
package mcpserver

import (
	"context"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Config bounds what a model may ask for.
type Config struct {
	// Home is that of the daemon.
	Home string
	// Peers are URLs, names or pairing strings. The default is a local executor on its usual port, then those paired.
	Peers []string
	// Dirs may be lent, as may the MCP client's roots. A leading ~ is the user's home.
	Dirs []string
	// Request is what each delegation starts from. Its terms, which need a TTL, and its snapshot mode can only be tightened.
	Request protocol.Request
	// NoChecks keeps the model from running commands on this machine, where they are confined as a task is by default.
	NoChecks bool
	// Version is the program's, which the client is told.
	Version string
}

type server struct {
	mcp       *mcp.Server
	daemon    *client.Client
	loosest   protocol.Request
	dirs      []string
	home      string
	noChecks  bool
	executors executors
}

// Serve speaks on standard input and output, until the input or ctx ends. The leases are the daemon's, and go on.
func Serve(ctx context.Context, daemon *client.Client, config Config) (err error) {
	s := &server{daemon: daemon, loosest: config.Request, home: config.Home, noChecks: config.NoChecks}
	if s.executors, err = configuredExecutors(config.Home, config.Peers); err != nil {
		return err
	}
	if s.dirs, err = allowedDirs(config.Dirs); err != nil {
		return err
	}
	identity := &mcp.Implementation{Name: "awcp", Title: "awcp-mount", Version: config.Version}
	// The SDK adds tools to the capabilities. Left to itself it would also claim logging.
	s.mcp = mcp.NewServer(identity, &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{}})
	s.offerLeaseTools()

	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.executors.discover(ctx, &workers, s.offerDelegate)
	return s.mcp.Run(ctx, &mcp.StdioTransport{})
}
