package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon"
	"github.com/awcp-mount/awcp-mount/daemon/attach"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/daemon/task"
	"github.com/awcp-mount/awcp-mount/fusefs"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// hintNotInstalled also tells run that it is the task's own program that a peer lacks.
const hintNotInstalled = "or say what else to run, with --agent NAME or -- COMMAND"

// peerSideCommands are those that a delegator runs on a peer such as ssh://HOST. Nobody types them.
func peerSideCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "bridge", Hidden: true, Flags: []cli.Flag{&cli.BoolFlag{Name: "checksum"}}, Action: serveBridge},
		{Name: "job", ArgsUsage: "NAME", Hidden: true, Flags: []cli.Flag{&cli.BoolFlag{Name: "on-demand"}}, Action: serveJob},
	}
}

func serveBridge(c *cli.Context) error {
	if c.Bool("checksum") {
		sum, err := daemon.Checksum()
		fmt.Println(sum)
		return err
	}
	home, err := daemon.Home()
	if err == nil {
		untilStopped(c.Context) // a scheduler signals all of a job, whose executor still needs the stream
		daemon.ServeBridge(home)
	}
	return err
}

// answerLogin is all that this program does when ssh has started it to ask for a password.
func answerLogin(question string) error {
	answer, err := daemon.Ask(display.Text(question))
	if err == nil {
		_, err = fmt.Println(answer)
	}
	return err
}

func serveJob(c *cli.Context) error {
	args, err := exactly(c, 1)
	if err != nil {
		return err
	}
	home, tool, err := locate()
	if err != nil {
		return err
	}
	if own, err := os.UserHomeDir(); err == nil {
		_ = os.Chdir(own) // relative paths are then as they are for scp
	}
	profiled(c)
	return daemon.ServeJob(untilStopped(c.Context), daemon.JobOptions{
		Home: home, Name: args[0], OnDemand: c.Bool("on-demand"),
		Prepare: func(program protocol.Program) (executor.Config, string, error) {
			return jobConfig(c, program.Attached, task.Config{
				Home: home, Tool: tool, Agent: program.Agent, Command: program.Command, Sandbox: task.Sandbox(program.Sandbox), Enclosed: program.Enclosed,
				Interactive: program.Attached != nil && program.Attached.Streams,
			})
		},
	})
}

// jobConfig also returns what the owner should know, line by line.
func jobConfig(c *cli.Context, caller *protocol.Attachment, wanted task.Config) (config executor.Config, remarks string, err error) {
	var runner *task.Runner
	if wanted.Agent != "" || len(wanted.Command) > 0 {
		runner, err = task.New(wanted)
	} else if runner, err = firstInstalled(wanted); err == nil {
		remarks = "the agent is " + runner.Card().Name + "\n"
	}
	if err == nil && !c.Bool("on-demand") {
		err = trySandbox(c.Context, runner)
	}
	if errors.Is(err, task.ErrNotInstalled) || errors.Is(err, exec.ErrNotFound) {
		err = protocol.Errorf(protocol.DepMissing, "%v", err).WithHint(hintNotInstalled)
	}
	if err != nil {
		return config, "", err
	}
	if useRunner(&config, runner); caller != nil {
		joined := attach.NewTask(runner, *caller)
		config.Run, config.Attachment = joined.Run, joined
	}
	config.TakesGit, config.FetchAnywhere, config.Content.Limit = true, true, fusefs.DefaultContentLimit
	if err := fusefs.Check(); err != nil {
		cause := err.Error()
		if !c.Bool("on-demand") && !fusefs.OnlyOne() { // the remedy is for whoever runs the machine, and does not fit a pod
			cause, _, _ = strings.Cut(cause, "; ")
		}
		remarks += "that machine cannot mount, so the task gets a copy of the files: " + cause + "\n"
	}
	if runner.Profile().CwdOnly && hasGPU() {
		remarks += "the sandbox keeps the task from that machine's GPUs; to use them, add sandbox=job or sandbox=none to the peer's URL\n"
	}
	return config, remarks + runner.Shortfall(), nil
}

// hasGPU looks for the device that NVIDIA's or AMD's driver makes for computing.
func hasGPU() bool {
	return slices.ContainsFunc([]string{"/dev/nvidiactl", "/dev/kfd"}, func(device string) bool {
		_, err := os.Stat(device)
		return err == nil
	})
}

// trySandbox names the way out that only a scheduler's job has.
func trySandbox(ctx context.Context, runner *task.Runner) error {
	err := runner.Check(ctx)
	if protocol.CodeOf(err) == protocol.SetupFailed {
		return protocol.Errorf(protocol.SetupFailed, "%v", err).
			WithHint("add sandbox=landlock to the peer's URL, or sandbox=job if the job or pod is sandbox enough")
	}
	return err
}

func firstInstalled(wanted task.Config) (*task.Runner, error) {
	agents := []string{"claude", "codex", "gemini"}
	for _, wanted.Agent = range agents {
		if runner, err := task.New(wanted); !errors.Is(err, task.ErrNotInstalled) {
			return runner, err
		}
	}
	return nil, protocol.Errorf(protocol.DepMissing, "none of the agents %s is on that machine's PATH; install one there", strings.Join(agents, ", ")).
		WithHint(hintNotInstalled)
}
