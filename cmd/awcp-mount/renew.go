package main

import (
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func renewCommand() *cli.Command {
	return &cli.Command{
		Name: "renew", ArgsUsage: "ID",
		Usage:       "give a running lease more time",
		Description: "Example: awcp-mount renew last --ttl 30m",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "ttl", Usage: "end the lease `DURATION` from now", DefaultText: "its first TTL"},
			jsonFlag(),
		},
		Action: onLease(func(c *cli.Context, daemon *client.Client, id string) (protocol.Delegation, error) {
			if !c.IsSet("ttl") {
				return daemon.Renew(c.Context, id, 0)
			}
			ttl, err := duration(c, "ttl")
			if err != nil {
				return protocol.Delegation{}, err
			}
			return daemon.Renew(c.Context, id, ttl)
		}),
	}
}
