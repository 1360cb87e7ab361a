package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/awcp-mount/awcp-mount/daemon"
	"github.com/awcp-mount/awcp-mount/daemon/task"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// These tell run's own failures from its command's, as those of env and timeout do.
const (
	statusRunFailed = 125
	statusNotFound  = 127
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name: "run", ArgsUsage: "RESOURCE... -- COMMAND... or --agent NAME RESOURCE...",
		Usage: "lend directories to a command or an agent on this machine",
		Description: "A RESOURCE is DIR, or NAME=DIR[:ro] for each further one. The command runs in a mount of the first\n" +
			"that is writable, on this terminal. The exit status is the command's, or 125 if the lease failed.\n\n" +
			"Examples: awcp-mount run . -- git status\n          awcp-mount run --agent claude . docs=../docs:ro",
		Flags: slices.Concat([]cli.Flag{
			agentFlag(),
			&cli.StringFlag{Name: "prompt", Usage: "give the agent the one task `TEXT`", DefaultText: "standard input, unless it is a terminal"},
			minTrustFlag(), publishFlag(),
			nameFlag(),
		}, leaseFlags("24h"), sandboxFlags()),
		Action: func(c *cli.Context) error {
			status, err := run(c)
			switch _, misused := errors.AsType[exit](err); {
			case misused:
				return err
			case errors.Is(err, task.ErrNotInstalled):
				return exit{statusNotFound, err}
			case err != nil:
				return exit{statusRunFailed, err}
			}
			return exit{status, nil}
		},
	}
}

func run(c *cli.Context) (int, error) {
	args, command := splitCommand(c)
	request, err := runRequest(c, args, command)
	if err != nil {
		return 0, err
	}
	home, err := daemon.Home()
	if err != nil {
		return 0, err
	}
	job, err := newJob(c, task.Config{Home: home, Command: command}, sources(request.Resources))
	if err != nil {
		return 0, err
	}
	if len(request.Publish) > 0 && !job.runner.OwnLoopback() {
		return 0, usage(c, "--publish needs a task with a loopback of its own; with --open-network or --no-sandbox its ports are on yours already, and with --no-network or --landlock-only it has none")
	}
	client, err := connect()
	if err != nil {
		return 0, err
	}
	return job.run(c.Context, client, home, request)
}

func runRequest(c *cli.Context, args, command []string) (request protocol.ShareRequest, err error) {
	if len(args) == 0 || (len(command) == 0 && !c.IsSet("agent")) {
		return request, usage(c, "run needs %s", c.Command.ArgsUsage)
	}
	if c.IsSet("prompt") && !c.IsSet("agent") {
		return request, usage(c, "--prompt needs --agent")
	}
	request.Description, request.Program = cmp.Or(c.String("agent"), strings.Join(command, " ")), word(c, "agent")
	if request.Program == "" && len(command) > 0 {
		request.Program = command[0]
	}
	if request.Terms, err = leaseTerms(c); err != nil {
		return request, err
	}
	request.Resources, err = parseResources(c, args)
	if unnamed := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.Contains(arg, "=") }); len(unnamed) > 1 {
		return request, usage(c, "only one directory can go without a name, and run was given %q; write NAME=DIR for the others, or if the shell has expanded a pattern, quote it", unnamed)
	}
	return request, err
}

func newJob(c *cli.Context, config task.Config, sources []string) (j job, err error) {
	config.Interactive = !c.IsSet("prompt") && term.IsTerminal(int(os.Stdin.Fd()))
	if j.runner, err = newRunner(c, config, sources...); err != nil || !c.IsSet("agent") || config.Interactive {
		return j, err
	}
	prompt := []byte(c.String("prompt"))
	if !c.IsSet("prompt") {
		prompt, err = io.ReadAll(os.Stdin)
	}
	if j.prompt = string(prompt); err == nil && strings.TrimSpace(j.prompt) == "" {
		err = usage(c, "the prompt is empty; give one with --prompt or on standard input, or use a terminal")
	}
	return j, err
}
