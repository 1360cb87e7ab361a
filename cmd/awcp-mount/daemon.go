package main

import (
	"runtime"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon"
	"github.com/awcp-mount/awcp-mount/daemon/delegator"
)

func daemonCommand() *cli.Command {
	return &cli.Command{
		Name: "daemon", ArgsUsage: " ",
		Usage: "serve this home's leases in the foreground",
		Description: "Other commands start a daemon when they need one, and it leaves when idle. This one takes\n" +
			"over from it and stays. Leases that are open when it stops wait for the next.\n\nExample: awcp-mount daemon --listen 127.0.0.1:3100",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "listen", Usage: "also serve the API on the loopback address `ADDR`"},
			&cli.UintFlag{Name: "max-watches", Usage: "watch at most `N` directories for each mount, and poll the rest", DefaultText: "all mounts share half the system's limit"},
			&cli.StringFlag{Name: "retention", Value: "168h", Usage: "keep the record of a new lease for `DURATION` after it ends"},
			pprofFlag(),
			&cli.BoolFlag{Name: "on-demand", Hidden: true},
		},
		Action: serveDaemon,
	}
}

func pprofFlag() cli.Flag {
	return &cli.BoolFlag{Name: "pprof", Usage: "serve profiles at /debug/pprof/, behind the token", DisableDefaultText: true}
}

// profiled reads pprofFlag. The runtime samples allocations in any program that could show them, at a cost of over 1 MiB.
func profiled(c *cli.Context) bool {
	if !c.Bool("pprof") {
		runtime.MemProfileRate = 0
	}
	return c.Bool("pprof")
}

func serveDaemon(c *cli.Context) error {
	if _, err := exactly(c, 0); err != nil {
		return err
	}
	retention, err := duration(c, "retention")
	if err != nil {
		return err
	}
	home, err := daemon.Home()
	if err != nil {
		return err
	}
	return daemon.ServeDelegator(untilStopped(c.Context), daemon.DelegatorOptions{
		Config: delegator.Config{Home: home, MaxWatches: int(c.Uint("max-watches")), Retention: retention},
		Listen: c.String("listen"), OnDemand: c.Bool("on-demand"), Pprof: profiled(c),
		Ready: func(url string) {
			if url != "" {
				display.Notice("Clients of the API may use %s as its base URL.", url)
			}
			if !c.Bool("on-demand") {
				display.Notice("Daemon serving %s", home)
			}
		},
	})
}
