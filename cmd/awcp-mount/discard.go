package main

import (
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func discardCommand() *cli.Command {
	return &cli.Command{
		Name: "discard", ArgsUsage: "ID",
		Usage:       "drop a lease's staged result",
		Description: "Example: awcp-mount discard last",
		Flags:       []cli.Flag{reasonFlag(), jsonFlag()},
		Action: onLease(func(c *cli.Context, daemon *client.Client, id string) (protocol.Delegation, error) {
			return daemon.Discard(c.Context, id, protocol.DiscardRequest{Reason: c.String("reason")})
		}),
	}
}
