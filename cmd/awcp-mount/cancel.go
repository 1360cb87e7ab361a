package main

import (
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func cancelCommand() *cli.Command {
	return &cli.Command{
		Name: "cancel", ArgsUsage: "ID",
		Usage:       "stop a lease's task and cut its access",
		Description: "What the task had written is delivered first.\n\nExample: awcp-mount cancel last",
		Flags:       []cli.Flag{jsonFlag()},
		Action: onLease(func(c *cli.Context, daemon *client.Client, id string) (protocol.Delegation, error) {
			return daemon.Cancel(c.Context, id)
		}),
	}
}
