package main

import (
	"errors"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/task"
)

const agentUsage = "run the agent `NAME`: claude, codex, gemini, or one in $AWCP_HOME/agents; what follows -- is added to its command"

// sandboxFlags are those that sandboxOf reads.
func sandboxFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Name: "readable", Usage: "let COMMAND also read `PATH`", KeepSpace: true},
		&cli.StringSliceFlag{Name: "writable", Usage: "let COMMAND also write to `PATH`", KeepSpace: true},
		&cli.StringSliceFlag{Name: "env", Usage: "pass COMMAND the variable `NAME[=VALUE]`", KeepSpace: true},
		&cli.StringSliceFlag{Name: "allow-host", Usage: "let COMMAND also reach `HOST[:PORT]`, such as github.com, *.example.com or localhost:5432"},
		&cli.BoolFlag{Name: "open-network", Usage: "let COMMAND reach all that this machine can", DisableDefaultText: true},
		&cli.BoolFlag{Name: "no-network", Usage: "refuse COMMAND all IP sockets: TCP, UDP and the rest, on loopback too", DisableDefaultText: true},
		&cli.StringFlag{Name: "max-cache", Usage: "keep at most `SIZE` of build caches between tasks, or \"none\" for no limit", DefaultText: "10GiB"},
		&cli.BoolFlag{Name: "landlock-only", Usage: "use a weaker sandbox, where user namespaces are refused", DisableDefaultText: true},
		&cli.BoolFlag{Name: "no-sandbox", Usage: "let COMMAND read, write and reach all that you can", DisableDefaultText: true},
	}
}

func sandboxOf(c *cli.Context, denied []string) (task.Sandbox, error) {
	maxCache, err := limit(c, "max-cache")
	return task.Sandbox{
		NoSandbox: c.Bool("no-sandbox"), LandlockOnly: c.Bool("landlock-only"), Readable: c.StringSlice("readable"), Writable: c.StringSlice("writable"),
		Denied: denied, Env: c.StringSlice("env"), MaxCache: maxCache,
		AllowHosts: c.StringSlice("allow-host"), OpenNetwork: c.Bool("open-network"), NoNetwork: c.Bool("no-network"),
	}, err
}

// newRunner adds what the sandbox's flags say to a config.
func newRunner(c *cli.Context, config task.Config, denied ...string) (_ *task.Runner, err error) {
	if c.IsSet("agent") && strings.TrimSpace(config.Agent) == "" {
		return nil, usage(c, "the name after --agent is empty")
	}
	if config.Sandbox, err = sandboxOf(c, denied); err != nil {
		return nil, err
	}
	if config.Tool, err = os.Executable(); err != nil {
		return nil, err
	}
	runner, err := task.New(config)
	if errors.Is(err, task.ErrConfig) {
		return nil, usage(c, "%v", err)
	}
	if err == nil && runner.Shortfall() != "" {
		display.Notice("%s", runner.Shortfall())
	}
	return runner, err
}
