package main

import (
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func recoverCommand() *cli.Command {
	return &cli.Command{
		Name: "recover", ArgsUsage: "ID",
		Usage:       "ask the executor for a result that never arrived",
		Description: "A lease that is still open is waited for. An archive's result is staged, for \"apply\".\n\nExample: awcp-mount recover last",
		Flags:       []cli.Flag{jsonFlag()},
		Action: onLease(func(c *cli.Context, daemon *client.Client, id string) (protocol.Delegation, error) {
			return daemon.Recover(c.Context, id)
		}),
	}
}
