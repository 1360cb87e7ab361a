package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// flagsFirst moves a command's flags ahead of its other arguments, where the
// parser stops. A "--" that the user typed is kept, for splitCommand.
// "help COMMAND" becomes "COMMAND --help".
func flagsFirst(app *cli.App, args []string) ([]string, error) {
	if len(args) > 1 && (args[1] == "help" || asksForHelp(args[1])) {
		args = slices.Concat(args[:1], args[2:], []string{"--help"})
	}
	commands, at := app.Commands, 1
	var command *cli.Command
	for ; at < len(args); at++ {
		i := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(args[at]) })
		if i < 0 {
			break
		}
		command, commands = commands[i], commands[i].Subcommands
	}
	if command == nil || len(command.Subcommands) > 0 {
		return args, nil
	}
	ordered, others := slices.Clone(args[:at]), []string{"--"}
	for rest := args[at:]; len(rest) > 0; rest = rest[1:] {
		switch arg := rest[0]; {
		case arg == "--":
			return slices.Concat(ordered, others, rest), nil
		case asksForHelp(arg):
			// The library would take another argument for the topic.
			return append(ordered[:at], arg), nil
		case len(arg) < 2 || arg[0] != '-':
			others = append(others, arg)
		case !takesValue(command, strings.TrimLeft(arg, "-")):
			ordered = append(ordered, arg)
		case len(rest) == 1 || rest[1] == "--":
			return nil, exit{statusUsage, fmt.Errorf("%s needs a value; see \"awcp-mount %s --help\"", arg, strings.Join(args[1:at], " "))}
		default:
			ordered, rest = append(ordered, arg, rest[1]), rest[1:]
		}
	}
	return append(ordered, others...), nil
}

func asksForHelp(arg string) bool { return arg == "--help" || arg == "-help" || arg == "-h" }

func takesValue(command *cli.Command, name string) bool {
	return slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool {
		return slices.Contains(flag.Names(), name) && flag.(cli.DocGenerationFlag).TakesValue()
	})
}

// splitCommand returns the arguments before and after "--".
func splitCommand(c *cli.Context) (args, command []string) {
	args = c.Args().Slice()
	if i := slices.Index(args, "--"); i >= 0 {
		return args[:i], args[i+1:]
	}
	return args, nil
}

// arguments returns those of a command that runs no other, for which "--" only ends the flags.
func arguments(c *cli.Context) []string { return slices.Concat(splitCommand(c)) }

// exactly is arguments for a command that takes a fixed number.
func exactly(c *cli.Context, n int) ([]string, error) {
	args := arguments(c)
	if len(args) > n {
		return nil, usage(c, "unexpected argument %q", args[n])
	}
	if len(args) < n || slices.Contains(args, "") {
		return nil, usage(c, "%s needs %s", c.Command.Name, c.Command.ArgsUsage)
	}
	return args, nil
}
