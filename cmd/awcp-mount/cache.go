package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon"
	"github.com/awcp-mount/awcp-mount/daemon/task"
)

func cacheCommand() *cli.Command {
	return &cli.Command{
		Name: "cache", Usage: "show or clear the build caches that tasks keep on this machine",
		Description: "Example: awcp-mount cache list",
		Subcommands: []*cli.Command{
			{Name: "list", ArgsUsage: " ", Usage: "list the caches", Description: "Example: awcp-mount cache list", Flags: []cli.Flag{jsonFlag()}, Action: listCaches},
			{
				Name: "clear", ArgsUsage: "[DIR]", Usage: "remove the caches of the project DIR, or all", Action: clearCaches,
				Description: "Your own caches are not touched.\n\nExample: awcp-mount cache clear .",
			},
		},
		Action: func(c *cli.Context) error { return usage(c, "cache needs list or clear") },
	}
}

func listCaches(c *cli.Context) error {
	if _, err := exactly(c, 0); err != nil {
		return err
	}
	home, err := daemon.Home()
	if err != nil {
		return err
	}
	return show(c, task.Caches(home), display.Caches)
}

func clearCaches(c *cli.Context) error {
	args, err := exactly(c, min(1, len(arguments(c))))
	if err != nil {
		return err
	}
	home, err := daemon.Home()
	if err != nil {
		return err
	}
	before := len(task.Caches(home))
	busy, err := task.ClearCaches(home, append(args, "")[0])
	if err != nil {
		return err
	}
	if display.Cleared(before - len(task.Caches(home))); len(busy) > 0 {
		return fmt.Errorf("a task is using the cache of %q, which is kept; clear it once that has ended", busy[0].Source)
	}
	return nil
}
