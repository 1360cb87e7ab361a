package main

import (
	"context"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/client"
)

func listCommand() *cli.Command {
	return &cli.Command{
		Name: "list", ArgsUsage: " ",
		Usage:       "list leases, newest first",
		Description: "Example: awcp-mount list --json",
		Flags:       []cli.Flag{jsonFlag()},
		Action:      func(c *cli.Context) error { return listing(c, (*client.Client).List, display.List) },
	}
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
