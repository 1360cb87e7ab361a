package main

import (
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// leaseNamed returns the lease that is a command's only argument.
func leaseNamed(c *cli.Context) (*client.Client, protocol.Delegation, error) {
	daemon, args, err := connectWith(c, 1)
	if err != nil {
		return nil, protocol.Delegation{}, err
	}
	lease, err := daemon.Get(c.Context, args[0])
	return daemon, lease, err
}

// onLease returns an action that calls the daemon about one lease, and shows it.
func onLease(call func(c *cli.Context, daemon *client.Client, id string) (protocol.Delegation, error)) cli.ActionFunc {
	return func(c *cli.Context) error {
		daemon, lease, err := leaseNamed(c)
		if err == nil {
			lease, err = patiently(c, func() (protocol.Delegation, error) { return call(c, daemon, lease.ID) })
		}
		if err != nil {
			return err
		}
		return showLease(c, lease)
	}
}

// onPaths returns the action of a command that takes ID [PATH...].
func onPaths(action func(c *cli.Context, daemon *client.Client, id string, paths protocol.Selection) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		args := arguments(c)
		if len(args) == 0 || slices.Contains(args, "") {
			return usage(c, "%s needs %s", c.Command.Name, c.Command.ArgsUsage)
		}
		daemon, err := connect()
		if err != nil {
			return err
		}
		lease, err := patiently(c, func() (protocol.Delegation, error) {
			lease, err := daemon.Get(c.Context, args[0])
			// A project that has moved has no lease under its new path. The daemon makes sure that --in names the same project.
			if protocol.CodeOf(err) == protocol.NotFound && c.IsSet("in") {
				return daemon.In().Get(c.Context, args[0])
			}
			return lease, err
		})
		if err != nil {
			return err
		}
		dir, _ := os.Getwd() // without one, paths are relative to the source
		return action(c, daemon, lease.ID, protocol.Selection{Paths: args[1:], Dir: dir})
	}
}

func showLease(c *cli.Context, lease protocol.Delegation) error {
	return show(c, lease, display.Status)
}

// patiently shows that the command is at work until work returns, which must print nothing.
func patiently[T any](c *cli.Context, work func() (T, error)) (T, error) {
	defer display.Working(c.Command.Name, nil)()
	return work()
}
