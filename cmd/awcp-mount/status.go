package main

import (
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Category: forLeases, ArgsUsage: "ID",
		Usage:       "show one lease",
		Description: "An ID may be a unique prefix, or \"last\".\n\nExample: awcp-mount status last",
		Flags:       []cli.Flag{jsonFlag()},
		Action: onLease(func(c *cli.Context, daemon *client.Client, id string) (protocol.Delegation, error) {
			return daemon.Get(c.Context, id)
		}),
	}
}

// onLease returns an action that calls the daemon about one lease, and shows it.
func onLease(call func(c *cli.Context, daemon *client.Client, id string) (protocol.Delegation, error)) cli.ActionFunc {
	return func(c *cli.Context) error {
		args, err := exactly(c, 1)
		if err != nil {
			return err
		}
		return showLease(c, func(daemon *client.Client) (protocol.Delegation, error) { return call(c, daemon, args[0]) })
	}
}

// showLease shows the lease that a call to the daemon returns.
func showLease(c *cli.Context, call func(*client.Client) (protocol.Delegation, error)) error {
	daemon, err := connect()
	if err != nil {
		return err
	}
	lease, err := call(daemon)
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return display.JSON(lease)
	}
	return display.Status(lease)
}
