package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/completion"
)

func completionCommand() *cli.Command {
	return &cli.Command{
		Name: "completion", ArgsUsage: "bash, zsh or fish",
		Usage: "print a script that completes commands and flags in a shell",
		Description: "Put the line for your shell in its start-up file; for zsh, after compinit.\n\n" +
			"Examples: eval \"$(awcp-mount completion bash)\"\n          eval \"$(awcp-mount completion zsh)\"\n          awcp-mount completion fish | source",
		Action: func(c *cli.Context) error {
			args, err := exactly(c, 1)
			if err != nil {
				return err
			}
			var script string
			switch shell := strings.ToLower(strings.TrimSpace(args[0])); shell {
			case "bash":
				script = completion.Bash(c.App)
			case "zsh":
				script = completion.Zsh(c.App)
			case "fish":
				script, err = c.App.ToFishCompletion()
			default:
				return usage(c, "there is no script for %q, only for %s", shell, c.Command.ArgsUsage)
			}
			fmt.Print(script)
			return err
		},
	}
}
