package main

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A comparison is what --json prints for one.
type comparison struct {
	Leases []protocol.Compared `json:"leases"`
	Patch  string              `json:"patch,omitempty"`
}

func compareCommand() *cli.Command {
	return &cli.Command{
		Name: "compare", ArgsUsage: "[NAME | ID...]",
		Usage: "show attempts side by side",
		Description: "NAME is that of a group of attempts, by default this project's latest. For two leases, a patch\n" +
			"follows that leads from the first one's result to the second's.\n\nExample: awcp-mount compare fix-1 fix-3",
		Flags:  []cli.Flag{jsonFlag()},
		Action: compare,
	}
}

func compare(c *cli.Context) error {
	ids := arguments(c)
	if slices.ContainsFunc(ids, func(id string) bool { return strings.TrimSpace(id) == "" }) {
		return usage(c, "a name is empty")
	}
	daemon, err := connect()
	if err != nil {
		return err
	}
	compared, err := patiently(c, func() ([]protocol.Compared, error) { return daemon.Compare(c.Context, ids...) })
	if err != nil {
		return err
	}
	if !c.Bool("json") {
		return showComparison(c, daemon, compared)
	}
	var patch strings.Builder
	if len(compared) == 2 {
		if err := daemon.Difference(c.Context, compared[0].Lease.ID, compared[1].Lease.ID, &patch); err != nil {
			return err
		}
	}
	return display.JSON(comparison{compared, patch.String()})
}

func showComparison(c *cli.Context, daemon *client.Client, compared []protocol.Compared) error {
	if len(compared) != 2 {
		return display.Comparison(os.Stdout, compared)
	}
	from, to := compared[0].Lease, compared[1].Lease
	return display.Patch(func(w io.Writer) error {
		if err := cmp.Or(display.Comparison(w, compared), display.DifferenceHeading(w, from, to)); err != nil {
			return err
		}
		return daemon.Difference(c.Context, from.ID, to.ID, w)
	})
}
