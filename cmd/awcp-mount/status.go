package main

import "github.com/urfave/cli/v2"

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", ArgsUsage: "ID",
		Usage:       "show one lease",
		Description: "An ID may be a unique prefix, a lease's --name, or \"last\" for this project's latest lease.\n\nExample: awcp-mount status last",
		Flags:       []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			_, lease, err := leaseNamed(c)
			if err != nil {
				return err
			}
			return showLease(c, lease)
		},
	}
}
