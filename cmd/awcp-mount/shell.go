package main

import (
	"cmp"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon"
	"github.com/awcp-mount/awcp-mount/daemon/task"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func shellCommand() *cli.Command {
	return &cli.Command{
		Name: "shell", ArgsUsage: "ID [-- COMMAND...]",
		Usage: "try a lease's staged work in a shell, before you apply it",
		Description: "The shell, or COMMAND, runs in the sandbox, in a fork with that work. The lease stays as it is.\n" +
			"If you change files there, they are staged as a lease of their own. The exit status is as for \"run\".\n\nExample: awcp-mount shell last",
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "ttl", Value: "24h", Usage: "end the shell after `DURATION`, such as 30m or 2h"}, publishFlag(),
		}, sandboxFlags()),
		Action: withCommandStatus(shell),
	}
}

func shell(c *cli.Context) (int, error) {
	args, command := splitCommand(c)
	if len(args) != 1 || args[0] == "" {
		return 0, usage(c, "shell needs %s", c.Command.ArgsUsage)
	}
	ttl, err := duration(c, "ttl")
	ports, portErr := publishedPorts(c)
	home, homeErr := daemon.Home()
	if err := cmp.Or(err, portErr, homeErr); err != nil {
		return 0, err
	}
	leases, err := connect()
	if err != nil {
		return 0, err
	}
	lease, err := leases.Get(c.Context, args[0])
	if err != nil {
		return 0, err
	}
	var j job
	if len(command) == 0 {
		command, j.greet = []string{cmp.Or(os.Getenv("SHELL"), "sh")}, func() { display.ShellBegins(lease) }
	}
	if j.runner, err = newRunner(c, task.Config{Home: home, Command: command}, sources(lease.Environment.Resources)...); err != nil {
		return 0, err
	}
	if err := checkPublish(c, j.runner); err != nil {
		return 0, err
	}
	_, status, err := j.run(c.Context, leases, home, protocol.ShareRequest{
		Description: "shell in " + cmp.Or(lease.Name, lease.ID), Continue: lease.ID, Trial: protocol.TrialShell,
		Terms: protocol.Terms{TTL: protocol.Seconds(ttl.Seconds()), Publish: ports},
	})
	return status, err
}
