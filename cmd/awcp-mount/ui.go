package main

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/browser"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon"
)

func uiCommand() *cli.Command {
	return &cli.Command{
		Name: "ui", ArgsUsage: "[ID]",
		Usage:       "watch and steer your leases on a web page",
		Description: "The page is served until you stop this. Whoever has its URL can act for you until then.\n\nExample: awcp-mount ui last",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Usage: "serve on the loopback address `ADDR`", DefaultText: "any port"},
			&cli.BoolFlag{Name: "no-open", Usage: "only print the URL", DisableDefaultText: true},
		},
		Action: servePage,
	}
}

func servePage(c *cli.Context) error {
	id, err := exactly(c, min(1, len(arguments(c))))
	if err != nil {
		return err
	}
	home, err := daemon.Home()
	if err != nil {
		return err
	}
	client, err := connect()
	if err != nil {
		return err
	}
	var opening sync.WaitGroup
	defer opening.Wait()
	ctx, stop := context.WithCancel(untilStopped(c.Context))
	defer stop()
	return client.ServePage(ctx, c.String("listen"), strings.Join(id, ""), func(url string) {
		fmt.Println(url)
		display.Notice("Serving the page until Ctrl-C.")
		if c.Bool("no-open") {
			return
		}
		opening.Go(func() {
			if err := browser.Open(ctx, home, url); err != nil {
				display.Notice("awcp-mount: no browser opened (%v); open the URL yourself", err)
			}
		})
	})
}
