package main

import "github.com/urfave/cli/v2"

func checkpointCommand() *cli.Command {
	return &cli.Command{
		Name: "checkpoint", ArgsUsage: "ID NAME",
		Usage:       "name the present state of a running lease, for \"undo --to\" and \"replay --to\"",
		Description: "Example: awcp-mount checkpoint last tests-pass",
		Action: func(c *cli.Context) error {
			daemon, args, err := connectWith(c, 2)
			if err != nil {
				return err
			}
			return daemon.Checkpoint(c.Context, args[0], args[1])
		},
	}
}
