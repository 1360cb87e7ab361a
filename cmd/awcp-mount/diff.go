package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func diffCommand() *cli.Command {
	return &cli.Command{
		Name: "diff", ArgsUsage: "ID [PATH...]",
		Usage:       "show what a lease's task changed, as a patch",
		Description: "\"git apply\" takes the patch. Changes inside .git are only summed up.\n\nExample: awcp-mount diff --stat last",
		Flags:       []cli.Flag{&cli.BoolFlag{Name: "stat", Usage: "list the files, and count their changed lines", DisableDefaultText: true}},
		Action: onPaths(func(c *cli.Context, daemon *client.Client, id string, paths protocol.Selection) error {
			return daemon.Diff(c.Context, id, protocol.DiffRequest{Selection: paths, Stat: c.Bool("stat")}, display.Filtered(os.Stdout))
		}),
	}
}
