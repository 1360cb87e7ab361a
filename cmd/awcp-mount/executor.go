package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/process"
	"github.com/awcp-mount/awcp-mount/daemon"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/fusefs"
)

func executorCommand() *cli.Command {
	return &cli.Command{
		Name: "executor", Category: forExecuting, ArgsUsage: "-- COMMAND...",
		Usage: "take delegations, and run COMMAND for each",
		Description: "COMMAND starts in the first writable resource, with the prompt on standard input. Its output\n" +
			"streams back, its standard output is the summary, and a non-zero exit fails the task.\n\nExample: awcp-mount executor -- sh",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:10200", Usage: "serve on `ADDR`"},
			&cli.StringFlag{Name: "work-dir", Usage: "mount under `DIR`", DefaultText: "$AWCP_HOME/work/PORT"},
			&cli.BoolFlag{Name: "no-auth", Usage: "take tasks from anyone on this machine, with no token", DisableDefaultText: true},
		},
		Action: serveExecutor,
	}
}

func serveExecutor(c *cli.Context) error {
	args, command := splitCommand(c)
	if len(args) > 0 || len(command) == 0 {
		return usage(c, "executor needs %s", c.Command.ArgsUsage)
	}
	if err := process.Check(command[0]); err != nil {
		return err
	}
	if err := fusefs.Check(); err != nil {
		return err
	}
	home, err := daemon.Home()
	if err != nil {
		return err
	}
	return daemon.ServeExecutor(untilStopped(c.Context), daemon.ExecutorOptions{
		Home: home, Listen: c.String("listen"),
		Config: executor.Config{Run: process.Task(command), WorkDir: c.String("work-dir"), NoAuth: c.Bool("no-auth")},
		Ready: func(url string) {
			display.Notice("Executor listening at %s\nEach task runs: %s", url, strings.Join(command, " "))
		},
	})
}
