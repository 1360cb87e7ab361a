package main

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/local"
	"github.com/awcp-mount/awcp-mount/daemon"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// statusRunFailed tells run's own failure from its command's, as env and timeout do.
const statusRunFailed = 125

func runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", Category: forLending, ArgsUsage: "DIR -- COMMAND...",
		Usage:       "lend DIR to a command on this machine",
		Description: "The command runs in a mount of DIR, on this terminal. The exit status is the command's,\nor 125 if the lease failed.\n\nExample: awcp-mount run . -- git status",
		Flags:       append(leaseFlags("24h"), sandboxFlags()...),
		Action: func(c *cli.Context) error {
			args, command := splitCommand(c)
			if len(args) != 1 || len(command) == 0 {
				return usage(c, "run needs %s", c.Command.ArgsUsage)
			}
			request, err := shareRequest(c, args[0], strings.Join(command, " "))
			if err != nil {
				return err
			}
			status, err := run(c, request, command)
			if _, misused := errors.AsType[exit](err); misused {
				return err
			}
			if err != nil {
				return exit{statusRunFailed, err}
			}
			return exit{status, nil}
		},
	}
}

func run(c *cli.Context, request protocol.ShareRequest, command []string) (int, error) {
	home, err := daemon.Home()
	if err != nil {
		return 0, err
	}
	box, err := newSandbox(c, home, request.Dir)
	if err != nil {
		return 0, err
	}
	client, err := connect()
	if err != nil {
		return 0, err
	}
	return local.Run(c.Context, client, home, request, command, box)
}

func shareRequest(c *cli.Context, dir, description string) (protocol.ShareRequest, error) {
	terms, err := leaseTerms(c)
	if err == nil {
		dir, err = absolute(c, dir)
	}
	return protocol.ShareRequest{Dir: dir, Description: description, Terms: terms}, err
}

// absolute refuses an empty name, such as an unset variable's, which would lend the working directory.
func absolute(c *cli.Context, dir string) (string, error) {
	if dir == "" {
		return "", usage(c, "the directory's name is empty; write . for the current one")
	}
	return filepath.Abs(dir)
}
