package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func logCommand() *cli.Command {
	return &cli.Command{
		Name: "log", ArgsUsage: "ID",
		Usage:       "show a lease's journal: who did what, and what was refused",
		Description: "With --json, each entry is one line.\n\nExample: awcp-mount log --follow last",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "go on until the lease ends", DisableDefaultText: true},
			&cli.BoolFlag{Name: "verify", Usage: "check the journal against its hashes instead", DisableDefaultText: true},
			jsonFlag(),
		},
		Action: showLog,
	}
}

func showLog(c *cli.Context) error {
	daemon, lease, err := leaseNamed(c)
	if err != nil {
		return err
	}
	if !c.Bool("verify") {
		show := display.Entries(lease)
		if c.Bool("json") {
			show = display.Line[protocol.Entry]
		}
		return daemon.Log(c.Context, lease.ID, protocol.LogRequest{Follow: c.Bool("follow")}, show)
	}
	seal, err := patiently(c, func() (protocol.Seal, error) { return daemon.Verify(c.Context, lease.ID) })
	switch {
	case err != nil:
	case c.Bool("json"):
		err = display.JSON(seal)
	default:
		_, err = fmt.Printf("The journal is intact: %d records, ending in the hash %s.\n", seal.Records, seal.Hash)
	}
	return err
}
