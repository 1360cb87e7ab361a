package main

import (
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// The headings of the commands in the help.
const (
	forLending   = "Lending"
	forExecuting = "Executing"
	forLeases    = "Leases"
)

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print JSON", DisableDefaultText: true}
}

func strictFlag() cli.Flag {
	return &cli.BoolFlag{Name: "strict", Usage: "make every call wait for the source, and take locks there", DisableDefaultText: true}
}

// leaseFlags are those that leaseTerms reads.
func leaseFlags(ttl string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "ttl", Value: ttl, Usage: "end the lease after `DURATION`, such as 30m or 2h"},
		&cli.BoolFlag{Name: "read-only", Usage: "refuse all changes", DisableDefaultText: true},
		strictFlag(),
	}
}

func leaseTerms(c *cli.Context) (protocol.Terms, error) {
	ttl, err := duration(c, "ttl")
	terms := protocol.Terms{TTL: protocol.Seconds(ttl.Seconds()), AccessMode: protocol.ReadWrite, Strict: c.Bool("strict")}
	if c.Bool("read-only") {
		terms.AccessMode = protocol.ReadOnly
	}
	return terms, err
}

func duration(c *cli.Context, flag string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(c.String(flag)), "")))
	if err != nil || d <= 0 {
		return 0, usage(c, "--%s %q is not a duration above zero with a unit, such as 90s, 30m or 2h", flag, c.String(flag))
	}
	return d, nil
}
