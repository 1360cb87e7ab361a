package main

import (
	"strings"

	"github.com/urfave/cli/v2"
	"github.com/xrash/smetrics"
)

// noCommand refuses a word that names none of a command's subcommands, and offers the nearest.
func noCommand(c *cli.Context) error {
	const tooFar = 3
	typed := c.Args().First()
	word, least := strings.ToLower(strings.TrimSpace(typed)), tooFar
	var nearest []string
	for _, command := range c.Command.Subcommands {
		// With a substitution as dear as its two halves, swapped letters are no further off than a wrong one.
		distance := smetrics.WagnerFischer(word, command.Name, 1, 1, 2)
		if len(word) > 2 && strings.HasPrefix(command.Name, word) {
			distance = min(distance, 1)
		}
		if distance < least {
			nearest, least = nil, distance
		}
		if distance == least && distance < tooFar {
			nearest = append(nearest, command.Name)
		}
	}
	if len(nearest) == 0 {
		return usage(c, "there is no command %q", typed)
	}
	return usage(c, "there is no command %q (did you mean \"%s\"?)", typed, strings.Join(nearest, `" or "`))
}

func checkSubcommand(c *cli.Context) error {
	if c.Args().Present() && c.Command.Command(c.Args().First()) == nil {
		return noCommand(c)
	}
	return nil
}
