package main

import (
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func pauseCommand() *cli.Command {
	return &cli.Command{
		Name: "pause", ArgsUsage: "ID",
		Usage:       "freeze a task, so that you can take over",
		Description: "All that it has written arrives, and a checkpoint is made. The lease's time runs on.\n\nExample: awcp-mount pause last",
		Flags:       []cli.Flag{jsonFlag()},
		Action: onLease(func(c *cli.Context, daemon *client.Client, id string) (protocol.Delegation, error) {
			return daemon.Pause(c.Context, id)
		}),
	}
}

func resumeCommand() *cli.Command {
	return &cli.Command{
		Name: "resume", ArgsUsage: "ID",
		Usage:       "let a paused task go on, with your edits",
		Description: "Example: awcp-mount resume last --note \"I renamed the package\"",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "note", Usage: "leave the task `TEXT`, in its manifest and for its next \"report\""},
			&cli.BoolFlag{Name: "step", Usage: "pause it again at its next checkpoint, and wait for that", DisableDefaultText: true},
			jsonFlag(),
		},
		Action: onLease(func(c *cli.Context, daemon *client.Client, id string) (protocol.Delegation, error) {
			return daemon.Resume(c.Context, id, protocol.Resumption{Note: c.String("note"), Step: c.Bool("step")})
		}),
	}
}
