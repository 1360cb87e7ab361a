package main

import (
	"context"
	"os"
	"slices"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/prompt"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func delegateCommand() *cli.Command {
	return &cli.Command{
		Name: "delegate", ArgsUsage: "RESOURCE...",
		Usage: "lend directories to an executor for one task",
		Description: "A RESOURCE is DIR, which is named \"workspace\", or NAME=DIR[:ro]. Ctrl-C cancels the task.\n\n" +
			"Example: awcp-mount delegate --peer http://127.0.0.1:10200 --prompt \"Fix the tests\" . docs=../docs:ro",
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "peer", Usage: "the executor's `URL`, or its name from \"peer add\""},
			&cli.StringFlag{Name: "prompt", Usage: "the task, as `TEXT`"},
			&cli.StringFlag{Name: "continue", Usage: "tell the task what became of the lease `ID`, and default to its peer, resources and grants"},
			&cli.StringFlag{Name: "token", EnvVars: []string{"AWCP_TOKEN"}, Usage: "the executor's `TOKEN`", DefaultText: "this home's, on loopback"},
			&cli.BoolFlag{Name: "detach", Usage: "print the lease's id once the task has started, and return", DisableDefaultText: true},
			publishFlag(),
			jsonFlag(),
			nameFlag(),
		}, leaseFlags("1h"), requestFlags(), []cli.Flag{
			&cli.StringFlag{Name: "listen", Usage: "for sshfs, serve on `ADDR`", DefaultText: "a free port towards the peer"},
		}),
		Action: delegate,
	}
}

func delegate(c *cli.Context) error {
	request, err := delegationRequest(c)
	if err != nil {
		return err
	}
	daemon, err := connect()
	if err != nil {
		return err
	}
	stopped := untilStopped(c.Context)
	id, err := patiently(c, func() (string, error) { return daemon.Delegate(stopped, request) })
	if id == "" {
		return err
	}
	var lease protocol.Delegation
	if err != nil || c.Bool("detach") {
		lease, err = daemon.Get(c.Context, id)
	} else {
		lease, err = attend(stopped, c, daemon, id)
	}
	switch {
	case err != nil:
	case c.Bool("json"):
		err = display.JSON(lease)
	case c.Bool("detach") && lease.Error == nil:
		display.Notice("awcp-mount: started, using the transport %s", lease.Transport)
		_, err = os.Stdout.WriteString(id + "\n")
	}
	if display.Ending(lease); lease.Error != nil {
		return lease.Error
	}
	return failIf(conflictsOf(lease) > 0, err)
}

// attend shows a task's output until it ends, and cancels it when stopped ends.
func attend(stopped context.Context, c *cli.Context, daemon *client.Client, id string) (protocol.Delegation, error) {
	defer context.AfterFunc(stopped, func() {
		display.Notice("Cancelling %s.", id)
		_, _ = daemon.Cancel(c.Context, id) // Wait tells how it ended
	})()
	stdout := os.Stdout
	if c.Bool("json") {
		stdout = os.Stderr
	}
	relay, ask := display.Events(stdout), prompt.Announce
	if inForeground() && term.IsTerminal(int(os.Stdin.Fd())) {
		ask = prompt.Inline(c.Context, daemon)
	}
	return daemon.Wait(c.Context, id, func(event protocol.Event) {
		relay(event)
		ask(event)
	})
}
