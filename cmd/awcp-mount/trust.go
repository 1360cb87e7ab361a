package main

import (
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func trustCommand() *cli.Command {
	return &cli.Command{
		Name: "trust", ArgsUsage: "[DIR]",
		Usage: "show how each peer's work on each project has fared with you",
		Description: "A lease counts 1 if you kept all its work. If you denied, discarded or undid any, it counts half\n" +
			"the share that you kept. The score is the mean of the last 20.\n\nExample: awcp-mount trust --peer local:claude .",
		Flags:  []cli.Flag{&cli.StringFlag{Name: "peer", Usage: "show only `PEER`: an executor's URL or name, or local:COMMAND"}, jsonFlag()},
		Action: trust,
	}
}

func trust(c *cli.Context) error {
	request := protocol.TrustRequest{Peer: c.String("peer")}
	args, err := exactly(c, min(1, len(arguments(c))))
	if len(args) == 1 {
		request.Dir, err = absolute(c, args[0])
	}
	if err != nil {
		return err
	}
	daemon, err := connect()
	if err != nil {
		return err
	}
	all, err := daemon.Trust(c.Context, request)
	if err != nil {
		return err
	}
	return show(c, all, display.Trust)
}
