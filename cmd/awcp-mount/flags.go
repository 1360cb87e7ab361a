package main

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print JSON", DisableDefaultText: true}
}

func reasonFlag() cli.Flag {
	return &cli.StringFlag{Name: "reason", Usage: "say why, in `TEXT`, for the record"}
}

func strictFlag() cli.Flag {
	return &cli.BoolFlag{Name: "strict", Usage: "make every call wait for the source, and take locks there", DisableDefaultText: true}
}

// leaseFlags are those that leaseTerms reads.
func leaseFlags(ttl string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "ttl", Value: ttl, Usage: "end the lease after `DURATION`, such as 30m or 2h"},
		&cli.BoolFlag{Name: "read-only", Usage: "refuse all changes", DisableDefaultText: true},
		&cli.BoolFlag{Name: "review", Usage: "lend a private copy, whose changes wait for \"apply\"", DisableDefaultText: true},
		&cli.StringFlag{Name: "min-trust", Usage: "make it a review unless the peer's trust is at least `SCORE`, such as 0.8 or 80%"},
		strictFlag(),
		&cli.StringSliceFlag{Name: "hide", Usage: "keep what matches `GLOB`, as in .gitignore, from the task"},
		&cli.StringSliceFlag{Name: "protect", Usage: "make what matches `GLOB` read-only"},
		&cli.StringSliceFlag{Name: "ask", Usage: "hold each change to what matches `GLOB` until you approve it"},
		&cli.BoolFlag{Name: "ask-at-limit", Usage: "hold a change past --max-write or --max-deletes too, instead of refusing it", DisableDefaultText: true},
		&cli.StringFlag{Name: "ask-timeout", Value: "10m", Usage: "deny what you have not answered within `DURATION`"},
		&cli.StringSliceFlag{Name: "allow", Usage: "lift the default rules for what matches `GLOB`"},
		&cli.StringSliceFlag{Name: "local", Usage: "keep folders that match `GLOB` on the executor's disk: not journalled, and discarded when the lease ends"},
		&cli.StringFlag{Name: "max-write", Usage: "refuse writes beyond `SIZE` in all, such as 500MB"},
		&cli.StringFlag{Name: "max-deletes", Usage: "refuse to delete more than `N` of your files"},
		&cli.StringFlag{Name: "max-journal", Usage: "refuse changes once the journal holds `SIZE`, or \"none\"", DefaultText: "10GiB"},
	}
}

func leaseTerms(c *cli.Context) (protocol.Terms, error) {
	ttl, err := duration(c, "ttl")
	terms := protocol.Terms{TTL: protocol.Seconds(ttl.Seconds()), AccessMode: protocol.ReadWrite, Strict: c.Bool("strict"), Review: c.Bool("review")}
	if c.Bool("read-only") {
		terms.AccessMode = protocol.ReadOnly
	}
	var writeErr, deletesErr, journalErr, trustErr error
	terms.Grants = protocol.Grants{Hide: c.StringSlice("hide"), Protect: c.StringSlice("protect"), Allow: c.StringSlice("allow"), Local: c.StringSlice("local")}
	terms.Grants.MaxWrite, writeErr = amount(c, "max-write")
	terms.Grants.MaxDeletes, deletesErr = amount(c, "max-deletes")
	terms.MaxJournal, journalErr = limit(c, "max-journal")
	terms.MinTrust, trustErr = fraction(c, "min-trust")
	terms.Grants.Ask, terms.Grants.AskAtLimit = c.StringSlice("ask"), c.Bool("ask-at-limit")
	patience, askErr := duration(c, "ask-timeout")
	terms.AskTimeout = protocol.Seconds(patience.Seconds())
	return terms, cmp.Or(err, writeErr, deletesErr, journalErr, askErr, trustErr)
}

func word(c *cli.Context, flag string) string {
	return strings.ToLower(strings.TrimSpace(c.String(flag)))
}

// amount reads a size or a count. It returns nil if the flag is not given, or is "none".
func amount(c *cli.Context, flag string) (*int64, error) {
	if !c.IsSet(flag) || word(c, flag) == "none" {
		return nil, nil
	}
	n, err := humanize.ParseBytes(word(c, flag))
	if err != nil || n > math.MaxInt64 {
		return nil, usage(c, "--%s %q is not \"none\" or an amount, such as 5000 or 2GiB", flag, c.String(flag))
	}
	return new(int64(n)), nil
}

// limit reads a size or a count as protocol.Limits holds it.
func limit(c *cli.Context, flag string) (int64, error) {
	switch n, err := amount(c, flag); {
	case err != nil || !c.IsSet(flag):
		return 0, err
	case n == nil:
		return -1, nil
	case *n == 0:
		return 0, usage(c, "--%s 0 would allow nothing; \"none\" lifts the limit", flag)
	default:
		return *n, nil
	}
}

// fraction reads a number from 0 to 1, or a percentage. It returns nil if the flag is not given.
func fraction(c *cli.Context, flag string) (*float64, error) {
	if !c.IsSet(flag) {
		return nil, nil
	}
	text, percent := strings.CutSuffix(word(c, flag), "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if percent {
		n /= 100
	}
	if err != nil || !(0 <= n && n <= 1) {
		return nil, usage(c, "--%s %q is not from 0 to 1, such as 0.8 or 80%%", flag, c.String(flag))
	}
	return &n, nil
}

func duration(c *cli.Context, flag string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(c.String(flag)), "")))
	if err != nil || d <= 0 {
		return 0, usage(c, "--%s %q is not a duration above zero with a unit, such as 90s, 30m or 2h", flag, c.String(flag))
	}
	return d, nil
}
