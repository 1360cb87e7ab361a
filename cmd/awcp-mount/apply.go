package main

import (
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name: "apply", Category: forLeases, ArgsUsage: "ID",
		Usage:       "merge a lease's staged result into the source",
		Description: "Your own changes survive. Where both of you changed a file, the task's version goes beside yours.\n\nExample: awcp-mount apply last",
		Flags:       []cli.Flag{jsonFlag()},
		Action: onLease(func(c *cli.Context, daemon *client.Client, id string) (protocol.Delegation, error) {
			return daemon.Apply(c.Context, id)
		}),
	}
}
