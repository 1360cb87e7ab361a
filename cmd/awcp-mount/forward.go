package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func publishFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "publish", Usage: "bring the task's `PORT` to your loopback; 8080:3000 puts its 3000 at your 8080"}
}

func publishedPorts(c *cli.Context) (ports []protocol.Port, err error) {
	for _, text := range c.StringSlice("publish") {
		port, err := protocol.ParsePort(text)
		if err != nil {
			return nil, usage(c, "--publish %v", err)
		}
		ports = append(ports, port)
	}
	return ports, nil
}

func forwardCommand() *cli.Command {
	return &cli.Command{
		Name: "forward", ArgsUsage: "ID PORT",
		Usage: "bring a running task's server to your loopback, until its lease ends",
		Description: "It prints the address, which has another port if yours of that number is in use.\n8080:3000 puts the task's 3000 at your 8080.\n\n" +
			"Example: awcp-mount forward last 5173",
		Action: func(c *cli.Context) error {
			args, err := exactly(c, 2)
			if err != nil {
				return err
			}
			port, err := protocol.ParsePort(args[1])
			if err != nil {
				return usage(c, "%v", err)
			}
			daemon, err := connect()
			if err != nil {
				return err
			}
			if port, err = daemon.Forward(c.Context, args[0], port); err == nil {
				_, err = fmt.Printf("127.0.0.1:%d\n", port.Owner)
			}
			return err
		},
	}
}
