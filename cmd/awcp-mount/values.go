package main

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"
)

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
