package main

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/agent"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/local"
	"github.com/awcp-mount/awcp-mount/daemon"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// These tell run's own failures from its command's, as those of env and timeout do.
const (
	statusRunFailed = 125
	statusNotFound  = 127
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", ArgsUsage: "DIR -- COMMAND... or --agent NAME DIR",
		Usage:       "lend DIR to a command or an agent on this machine",
		Description: "The command runs in a mount of DIR, on this terminal. The exit status is the command's,\nor 125 if the lease failed.\n\nExamples: awcp-mount run . -- git status\n          awcp-mount run --agent claude .",
		Flags: slices.Concat([]cli.Flag{
			agentFlag(),
			&cli.StringFlag{Name: "prompt", Usage: "give the agent the one task `TEXT`", DefaultText: "standard input, unless it is a terminal"},
			minTrustFlag(),
		}, leaseFlags("24h"), sandboxFlags()),
		Action: func(c *cli.Context) error {
			args, command := splitCommand(c)
			if len(args) > 1 && len(command) > 0 {
				return usage(c, "run lends one directory, and was given %q; if the shell has expanded a pattern, quote it", args)
			}
			if len(args) != 1 || (len(command) == 0 && !c.IsSet("agent")) {
				return usage(c, "run needs %s", c.Command.ArgsUsage)
			}
			if c.IsSet("prompt") && !c.IsSet("agent") {
				return usage(c, "--prompt needs --agent")
			}
			request, err := shareRequest(c, args[0], cmp.Or(c.String("agent"), strings.Join(command, " ")))
			if err != nil {
				return err
			}
			if request.Program = word(c, "agent"); request.Program == "" && len(command) > 0 {
				request.Program = command[0]
			}
			status, err := run(c, request, command)
			switch _, misused := errors.AsType[exit](err); {
			case misused:
				return err
			case errors.Is(err, agent.ErrNotFound):
				return exit{statusNotFound, err}
			case err != nil:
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
	job, err := newJob(c, home, request.Dir, command)
	if err != nil {
		return 0, err
	}
	client, err := connect()
	if err != nil {
		return 0, err
	}
	return local.Run(c.Context, client, home, request, job)
}

func newJob(c *cli.Context, home, dir string, command []string) (*local.Job, error) {
	preset, err := loadPreset(c, home)
	if err != nil {
		return nil, err
	}
	box, err := newSandbox(c, preset, home, dir)
	if err != nil || preset == nil {
		return local.Command(command, box), err
	}
	interactive := !c.IsSet("prompt") && term.IsTerminal(int(os.Stdin.Fd()))
	if command, err = preset.Argv(interactive, box, command); err != nil || interactive {
		return local.Command(command, box), err
	}
	prompt := []byte(c.String("prompt"))
	if !c.IsSet("prompt") {
		prompt, err = io.ReadAll(os.Stdin)
	}
	if err == nil && len(bytes.TrimSpace(prompt)) == 0 {
		err = usage(c, "the prompt is empty; give one with --prompt or on standard input, or use a terminal")
	}
	return local.Task(command, box, preset, string(prompt)), err
}
