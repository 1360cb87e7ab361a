package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/client"
)

func listCommand() *cli.Command {
	return &cli.Command{
		Name: "list", ArgsUsage: "[DIR]",
		Usage:       "list leases, newest first",
		Description: "With DIR, only those that lent it, a folder in it, or one around it.\n\nExample: awcp-mount list .",
		Flags:       []cli.Flag{jsonFlag()},
		Action:      listLeases,
	}
}

func listLeases(c *cli.Context) error {
	if len(arguments(c)) == 0 {
		return listing(c, (*client.Client).List, display.List)
	}
	daemon, args, err := connectWith(c, 1)
	if err != nil {
		return err
	}
	leases, err := daemon.ListIn(c.Context, args[0])
	if err != nil {
		return err
	}
	return show(c, leases, display.ListIn(args[0]))
}

// listing fetches a list from the daemon, and shows it.
func listing[T any](c *cli.Context, fetch func(*client.Client, context.Context) ([]T, error), forPeople func([]T) error) error {
	daemon, _, err := connectWith(c, 0)
	if err != nil {
		return err
	}
	items, err := fetch(daemon, c.Context)
	if err != nil {
		return err
	}
	return show(c, items, forPeople)
}
