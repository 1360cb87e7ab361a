package main

import (
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/agent"
)

// agentFlag is the one that loadPreset reads.
func agentFlag() cli.Flag {
	return &cli.StringFlag{Name: "agent", Usage: "run the agent `NAME`: claude, codex, gemini, or one in $AWCP_HOME/agents; what follows -- is added to its command"}
}

// loadPreset returns nil if no agent is named.
func loadPreset(c *cli.Context, home string) (*agent.Preset, error) {
	if !c.IsSet("agent") {
		return nil, nil
	}
	preset, err := agent.Load(home, c.String("agent"))
	if err != nil {
		return nil, exit{statusUsage, err}
	}
	return preset, nil
}
