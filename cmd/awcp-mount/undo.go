package main

import (
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func undoCommand() *cli.Command {
	return &cli.Command{
		Name: "undo", ArgsUsage: "ID [PATH...]",
		Usage: "take a lease's changes back",
		Description: "What you have changed since is left as it is, and the exit status is then 1.\n" +
			"An undo can be undone: --to end brings the task's work back.\n\nExample: awcp-mount undo last src/main.go",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "to", Usage: "go back to `CHECKPOINT`", Value: protocol.CheckpointStart},
			&cli.BoolFlag{Name: "keep-both", Usage: "put the earlier version beside each file that you have changed since", DisableDefaultText: true},
			&cli.BoolFlag{Name: "dry-run", Usage: "only say what would be undone", DisableDefaultText: true},
			inFlag(), reasonFlag(), jsonFlag(),
		},
		Action: onPaths(undo),
	}
}

func undo(c *cli.Context, daemon *client.Client, id string, paths protocol.Selection) error {
	lease, err := daemon.Get(c.Context, id)
	if err != nil {
		return err
	}
	request := protocol.UndoRequest{
		Selection: paths, To: c.String("to"), KeepBoth: c.Bool("keep-both"), DryRun: c.Bool("dry-run"), Reason: c.String("reason"), In: moved(c),
	}
	undone, err := patiently(c, func() (protocol.Undone, error) { return daemon.Undo(c.Context, lease.ID, request) })
	switch {
	case err != nil:
	case c.Bool("json"):
		err = display.JSON(undone)
	default:
		err = display.Undone(lease, request, undone)
	}
	return failIf(len(undone.Left) > 0, err)
}
