package main

import (
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
)

func listCommand() *cli.Command {
	return &cli.Command{
		Name: "list", Category: forLeases, ArgsUsage: " ",
		Usage:       "list leases, newest first",
		Description: "Example: awcp-mount list --json",
		Flags:       []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			if _, err := exactly(c, 0); err != nil {
				return err
			}
			daemon, err := connect()
			if err != nil {
				return err
			}
			leases, err := daemon.List(c.Context)
			switch {
			case err != nil:
				return err
			case c.Bool("json"):
				return display.JSON(leases)
			}
			return display.List(leases)
		},
	}
}
