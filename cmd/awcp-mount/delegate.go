package main

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func delegateCommand() *cli.Command {
	return &cli.Command{
		Name: "delegate", Category: forLending, ArgsUsage: "RESOURCE...",
		Usage: "lend directories to an executor for one task",
		Description: "A RESOURCE is DIR, which is named \"workspace\", or NAME=DIR[:ro]. Ctrl-C cancels the task.\n\n" +
			"Example: awcp-mount delegate --peer http://127.0.0.1:10200 --prompt \"Fix the tests\" . docs=../docs:ro",
		Flags: append(leaseFlags("1h"),
			&cli.StringFlag{Name: "peer", Usage: "the executor's `URL`"},
			&cli.StringFlag{Name: "prompt", Usage: "the task, as `TEXT`"},
			&cli.StringFlag{Name: "token", EnvVars: []string{"AWCP_TOKEN"}, Usage: "the executor's `TOKEN`", DefaultText: "this home's, on loopback"},
			&cli.BoolFlag{Name: "detach", Usage: "print the lease's id once the task has started, and return", DisableDefaultText: true},
			jsonFlag(),
		),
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
	id, err := daemon.Delegate(stopped, request)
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
		_, err = os.Stdout.WriteString(id + "\n")
	}
	if lease.Error != nil {
		return lease.Error
	}
	return err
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
	return daemon.Wait(c.Context, id, display.Events(stdout))
}

func delegationRequest(c *cli.Context) (protocol.Request, error) {
	prompt := c.String("prompt")
	request := protocol.Request{
		ExecutorURL: c.String("peer"), Token: strings.TrimSpace(c.String("token")),
		Task: protocol.Task{Description: headline(prompt), Prompt: prompt},
	}
	if request.ExecutorURL == "" || !c.IsSet("prompt") || len(arguments(c)) == 0 {
		return request, usage(c, "delegate needs --peer URL, --prompt TEXT and a directory")
	}
	for _, arg := range arguments(c) {
		resource, err := parseResource(c, arg)
		if err != nil {
			return request, err
		}
		request.Environment.Resources = append(request.Environment.Resources, resource)
	}
	var err error
	request.Terms, err = leaseTerms(c)
	return request, err
}

func headline(prompt string) string {
	const limit = 100
	first, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	letters := []rune(strings.TrimSpace(first))
	return cmp.Or(string(letters[:min(limit, len(letters))]), "task")
}

// parseResource reads [NAME=]DIR[:ro|:rw]. A directory that exists under the very name typed wins.
func parseResource(c *cli.Context, arg string) (protocol.Resource, error) {
	resource := protocol.Resource{Name: "workspace", Type: protocol.Filesystem, Mode: protocol.ReadWrite}
	exists := func() bool {
		_, err := os.Stat(arg)
		return err == nil
	}
	if name, dir, named := strings.Cut(arg, "="); named && !exists() && !strings.Contains(name, "/") {
		resource.Name, arg = strings.TrimSpace(name), dir
	}
	if i := strings.LastIndexByte(arg, ':'); i >= 0 && !exists() {
		if mode := protocol.AccessMode(strings.ToLower(strings.TrimSpace(arg[i+1:]))); mode == protocol.ReadOnly || mode == protocol.ReadWrite {
			resource.Mode, arg = mode, arg[:i]
		}
	}
	var err error
	resource.Source, err = absolute(c, arg)
	return resource, err
}
