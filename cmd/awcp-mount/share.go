package main

import (
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/share"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func shareCommand() *cli.Command {
	return &cli.Command{
		Name: "share", ArgsUsage: "DIR",
		Usage:       "lend DIR to whoever has the ticket, until stopped",
		Description: "The ticket holds a private key: pass it on as you would a password.\n\nExample: awcp-mount share --listen :2222 --ticket project.ticket ./project",
		Flags: append(leaseFlags("24h"), nameFlag(),
			&cli.StringFlag{Name: "ticket", Usage: "write the ticket to `FILE`"},
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:0", Usage: "serve on `ADDR`"},
			&cli.StringFlag{Name: "advertise", Usage: "put `ADDR` in the ticket, if the mount cannot reach --listen directly"},
		),
		Action: publish,
	}
}

func publish(c *cli.Context) error {
	args, err := exactly(c, 1)
	if err != nil {
		return err
	}
	if c.String("ticket") == "" {
		return usage(c, "share needs --ticket FILE")
	}
	request, err := shareRequest(c, args[0])
	if err != nil {
		return err
	}
	request.Listen, request.Advertise = c.String("listen"), c.String("advertise")
	client, err := connect()
	if err != nil {
		return err
	}
	stopped := untilStopped(c.Context)
	held, err := share.Publish(stopped, client, request, holderDisplay{}, c.String("ticket"))
	if err != nil {
		return err
	}
	if path, _ := filepath.Abs(c.String("ticket")); strings.HasPrefix(path, request.Dir+"/") {
		display.Notice("awcp-mount: the ticket holds a private key and is inside the shared directory; do not commit it")
	}
	display.Notice("Sharing %s at %s until %s. Ctrl-C ends the lease.\nMount it with: awcp-mount mount %s MOUNTPOINT",
		request.Dir, held.Ticket.Address, display.Time(held.Ticket.Lease.ExpiresAt), c.String("ticket"))
	select {
	case <-stopped.Done():
	case <-held.Ended():
	}
	_, err = finish(c.Context, held, protocol.Outcome{Summary: "the owner stopped sharing"})
	return err
}
