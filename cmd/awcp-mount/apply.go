package main

import (
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func applyCommand() *cli.Command {
	return &cli.Command{
		Name: "apply", ArgsUsage: "ID [PATH...]",
		Usage:       "merge a lease's staged result into the source",
		Description: "Your own changes survive. Where both of you changed a file, the task's version goes beside yours.\nWith paths, only the changes at or below them are applied, and the rest stay staged.\n\nExample: awcp-mount apply last",
		Flags:       []cli.Flag{inFlag(), reasonFlag(), jsonFlag()},
		Action: onPaths(func(c *cli.Context, daemon *client.Client, id string, paths protocol.Selection) error {
			lease, err := patiently(c, func() (protocol.Delegation, error) {
				return daemon.Apply(c.Context, id, protocol.ApplyRequest{Selection: paths, Reason: c.String("reason"), In: moved(c)})
			})
			if err != nil {
				return err
			}
			return showLease(c, lease)
		}),
	}
}
