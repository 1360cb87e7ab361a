package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/attempt"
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
		Usage: "lend directories to a command or an agent, on this machine or another",
		Description: "A RESOURCE is DIR, or NAME=DIR[:ro] for each further one. The command runs in a mount of the first\n" +
			"that is writable, on this terminal. The exit status is the command's, or 125 if the lease failed.\n\n" +
			"Examples: awcp-mount run . -- git status\n          awcp-mount run --agent claude . docs=../docs:ro\n" +
			"          awcp-mount run --on ssh://gpu-box . -- python train.py\n" +
			"          awcp-mount run --agent claude --attempts 3 --check 'make test' --prompt 'Fix the tests' .",
		Flags: slices.Concat([]cli.Flag{
			&cli.StringSliceFlag{Name: "agent", Usage: agentUsage + "; several make attempts"},
			&cli.StringFlag{Name: "prompt", Usage: "give the agent the one task `TEXT`", DefaultText: "standard input, unless it is a terminal"},
			&cli.StringFlag{Name: "on", Usage: "run it on `PEER`, such as ssh://HOST or a name from \"peer add\"; the sandbox's flags are then for that machine"},
			minTrustFlag(), publishFlag(),
			nameFlag(),
			&cli.StringFlag{Name: "continue", Usage: "go on from the lease `ID`: its staged work, its story, and by default its agent, resources and grants"},
		}, attemptFlags(), leaseFlags("24h"), sizeFlags(), sandboxFlags()),
		Action: withCommandStatus(run),
	}
}

// withCommandStatus returns an action that exits as the command that it has run.
func withCommandStatus(action func(*cli.Context) (int, error)) cli.ActionFunc {
	return func(c *cli.Context) error {
		status, err := action(c)
		switch _, chosen := errors.AsType[exit](err); {
		case chosen:
			return err
		case errors.Is(err, task.ErrNotInstalled):
			return exit{statusNotFound, err}
		case err != nil:
			return exit{statusRunFailed, err}
		}
		return exit{status, nil}
	}
}

func run(c *cli.Context) (int, error) {
	plan, err := planRun(c)
	if err != nil {
		return 0, err
	}
	interactive := plan.attempts == 0 && !c.IsSet("prompt") && term.IsTerminal(int(os.Stdin.Fd()))
	if c.IsSet("on") {
		return plan.runOn(c, interactive)
	}
	if limits, err := sizeLimits(c); err != nil || limits != (protocol.Limits{}) {
		return 0, cmp.Or(err, usage(c, "--max-size, --max-files and --max-file-size are for a peer that may get a copy, so they need --on"))
	}
	runners := make([]*task.Runner, len(plan.agents))
	for i, agent := range plan.agents {
		if runners[i], err = newRunner(c, task.Config{Home: plan.home, Agent: agent, Command: plan.command, Interactive: interactive}, plan.sources...); err != nil {
			return 0, err
		}
	}
	plan.request.Prompt, err = plan.prompt(c, interactive)
	checker, checkErr := newChecker(c, plan.daemon, plan.sources, false)
	if err := cmp.Or(err, checkErr, checkPublish(c, runners[0])); err != nil {
		return 0, err
	}
	if plan.attempts > 0 {
		return 0, plan.runAttempts(c, runners, checker)
	}
	return plan.runAlone(c.Context, runners[0], checker)
}

func (p runPlan) runAlone(ctx context.Context, runner *task.Runner, checker *attempt.Checker) (int, error) {
	lease, status, err := job{runner: runner}.run(ctx, p.daemon, p.home, p.requestOf(0))
	return thenCheck(ctx, checker, lease, status, err)
}

// thenCheck checks the work of a task that has ended with status, unless it was stopped or its lease has failed with err.
func thenCheck(ctx context.Context, checker *attempt.Checker, lease protocol.Delegation, status int, err error) (int, error) {
	if stopped := status == 128+int(syscall.SIGINT) || status == 128+int(syscall.SIGTERM); err != nil || stopped || checker == nil {
		return status, err
	}
	lease, err = checkAlone(untilStopped(ctx), checker, lease)
	if display.Checked(lease); status == 0 && !attempt.Succeeded(lease) {
		status = statusFailed
	}
	return status, err
}

func (p runPlan) runAttempts(c *cli.Context, runners []*task.Runner, checker *attempt.Checker) error {
	var workers []attempt.Worker
	for i, runner := range runners {
		workers = append(workers, attempt.Local(p.daemon, p.home, runner, p.requestOf(i)))
	}
	return p.attempt(c, p.request.Terms, workers, checker)
}

func (p runPlan) attempt(c *cli.Context, terms protocol.Terms, workers []attempt.Worker, checker *attempt.Checker) error {
	plan, err := attempt.Plan(c.Context, p.daemon, terms, p.sources[0], p.attempts)
	if err != nil {
		return err
	}
	return attemptAll(c, p.daemon, plan, workers, checker)
}

func checkPublish(c *cli.Context, runner *task.Runner) error {
	if c.IsSet("publish") && !runner.OwnLoopback() {
		return usage(c, "--publish needs a task with a loopback of its own; with --open-network or --no-sandbox its ports are on yours already, and with --no-network or --landlock-only it has none")
	}
	return nil
}
