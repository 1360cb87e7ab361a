package main

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/agent"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/sandbox"
)

// sandboxFlags are those that newSandbox reads.
func sandboxFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "no-sandbox", Usage: "let COMMAND read and write all that you can", DisableDefaultText: true},
		&cli.StringSliceFlag{Name: "writable", Usage: "let COMMAND also write to `PATH`", KeepSpace: true},
		&cli.BoolFlag{Name: "no-network", Usage: "refuse COMMAND all IP sockets: TCP, UDP and the rest, on loopback too", DisableDefaultText: true},
	}
}

// newSandbox returns nil if tasks are not to be confined, or cannot be. preset may be nil.
func newSandbox(c *cli.Context, preset *agent.Preset, denied ...string) (*sandbox.Sandbox, error) {
	options := sandbox.Options{Denied: denied, Writable: c.StringSlice("writable"), NoNetwork: c.Bool("no-network")}
	switch {
	case slices.Contains(options.Writable, ""):
		return nil, usage(c, "the path after --writable is empty")
	case c.Bool("no-sandbox") && options.NoNetwork:
		return nil, usage(c, "--no-network is part of the sandbox, so it cannot go with --no-sandbox")
	case c.Bool("no-sandbox"):
		return nil, nil
	}
	if err := preset.Open(&options); err != nil {
		return nil, err
	}
	box, err := sandbox.New(options)
	if err == nil && box.Shortfall() != "" {
		display.Notice("%s", box.Shortfall())
	}
	return box, err
}
