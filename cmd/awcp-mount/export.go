package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
)

func exportCommand() *cli.Command {
	return &cli.Command{
		Name: "export", ArgsUsage: "ID",
		Usage:       "write a bundle of a lease's work, for \"replay\"",
		Description: "Example: awcp-mount export last --output work.awcp",
		Flags:       []cli.Flag{&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write it to `FILE`", DefaultText: "standard output"}},
		Action:      exportBundle,
	}
}

func exportBundle(c *cli.Context) error {
	daemon, lease, err := leaseNamed(c)
	if err != nil {
		return err
	}
	path := c.String("output")
	if path == "" || path == "-" {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return usage(c, "a bundle is no text; give --output FILE")
		}
		return daemon.Export(c.Context, lease.ID, os.Stdout)
	}
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%q exists; name a new file", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return fmt.Errorf("cannot write the bundle: %w", err)
	}
	defer file.Cleanup() //nolint:errcheck // It only follows a failure.
	stop := display.Working(c.Command.Name, nil)
	err = daemon.Export(untilStopped(c.Context), lease.ID, file)
	if stop(); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	display.Notice("Wrote %[1]s. Apply it to a copy of the starting tree with: awcp-mount replay %[1]s DIR", path)
	return nil
}
