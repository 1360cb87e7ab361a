package main

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func discardCommand() *cli.Command {
	return &cli.Command{
		Name: "discard", ArgsUsage: "ID...",
		Usage:       "drop the staged results of leases",
		Description: "A result that has been applied cannot be discarded; \"undo\" takes that back.\n\nExample: awcp-mount discard last",
		Flags:       []cli.Flag{reasonFlag(), jsonFlag()},
		Action:      discard,
	}
}

func discard(c *cli.Context) (failed error) {
	daemon, args, err := connectWith(c, max(1, len(arguments(c))))
	if err != nil {
		return err
	}
	// A discard is for good, so a line with one mistyped ID drops nothing.
	var ids []string
	for _, arg := range args {
		lease, err := daemon.Get(c.Context, arg)
		if err != nil {
			return err
		}
		if !slices.Contains(ids, lease.ID) {
			ids = append(ids, lease.ID)
		}
	}
	for _, id := range ids {
		lease, err := patiently(c, func() (protocol.Delegation, error) {
			return daemon.Discard(c.Context, id, protocol.DiscardRequest{Reason: c.String("reason")})
		})
		if err == nil {
			err = show(c, lease, display.Discarded)
		}
		if err != nil {
			display.Notice("awcp-mount: %v", err)
			failed = exit{statusFailed, nil}
		}
	}
	return failed
}
