package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/task"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name: "report", ArgsUsage: "[TEXT...]",
		Usage:       "tell the owner how the task is going, and print their new notes",
		Description: "TEXT says how far the work has come.\n\nExample: awcp-mount report --intent \"split the parser\" --confidence 0.7",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "intent", Usage: "what you are about to do, as `TEXT`"},
			&cli.StringFlag{Name: "reasoning", Usage: "why, as `TEXT`"},
			&cli.StringFlag{Name: "progress", Usage: "how much is done, as a `FRACTION` such as 0.5 or 50%"},
			&cli.StringFlag{Name: "confidence", Usage: "how sure you are, as a `FRACTION`"},
			&cli.StringFlag{Name: "checkpoint", Usage: "give the files as they are now a `NAME`, which the owner can go back to"},
		},
		Action: func(c *cli.Context) error {
			report := protocol.Report{
				Intent: c.String("intent"), Reasoning: c.String("reasoning"), Checkpoint: c.String("checkpoint"), Message: strings.Join(arguments(c), " "),
			}
			var progressErr, confidenceErr error
			report.Progress, progressErr = fraction(c, "progress")
			report.Confidence, confidenceErr = fraction(c, "confidence")
			if err := cmp.Or(progressErr, confidenceErr); err != nil {
				return err
			}
			return callOwner(c, protocol.Call{Report: report}, os.Stdout)
		},
	}
}

func askCommand() *cli.Command {
	return &cli.Command{
		Name: "ask", ArgsUsage: "QUESTION...",
		Usage:       "put a question to the owner, and print the answer",
		Description: "It fails if the owner declines, or does not answer in time.\n\nExample: awcp-mount ask \"May I drop the v1 API?\"",
		Action: func(c *cli.Context) error {
			question := strings.TrimSpace(strings.Join(arguments(c), " "))
			if question == "" {
				return usage(c, "ask needs a question")
			}
			return callOwner(c, protocol.Call{Question: question}, os.Stderr)
		},
	}
}

func callOwner(c *cli.Context, call protocol.Call, notes *os.File) error {
	reply, err := task.CallOwner(c.Context, call)
	for _, note := range reply.Notes {
		fmt.Fprintln(display.Filtered(notes), "Note from the owner:", note)
	}
	if err == nil && call.Question != "" {
		_, err = fmt.Fprintln(display.Filtered(os.Stdout), reply.Answer)
	}
	return err
}
