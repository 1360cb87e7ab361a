package main

import (
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name: "apply", Category: forLeases, ArgsUsage: "ID [PATH...]",
		Usage:       "merge a lease's staged result into the source",
		Description: "Your own changes survive. Where both of you changed a file, the task's version goes beside yours.\nWith paths, only the changes at or below them are applied, and the rest stay staged.\n\nExample: awcp-mount apply last",
		Flags:       []cli.Flag{jsonFlag()},
		Action:      apply,
	}
}

func apply(c *cli.Context) error {
	args := arguments(c)
	if len(args) == 0 || slices.Contains(args, "") {
		return usage(c, "apply needs %s", c.Command.ArgsUsage)
	}
	dir, _ := os.Getwd() // without one, paths are relative to the source
	return showLease(c, func(daemon *client.Client) (protocol.Delegation, error) {
		return daemon.Apply(c.Context, args[0], protocol.Selection{Paths: args[1:], Dir: dir})
	})
}
