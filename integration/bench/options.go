package main

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type options struct {
	binary      string
	corpora     []corpus
	rows        []row
	peers       []peer
	links       []link
	delegations []delegation
	scales      []scale
	sizes       []size
	repeats     int
	limit       time.Duration
	timeout     time.Duration
}

func parseOptions(args []string) (options, error) {
	var opts options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.StringVar(&opts.binary, "binary", "bin/awcp-mount", "the awcp-mount `program` to measure")
	flags.Func("folder", "work on a copy of this `folder`, in place of -corpora", func(folder string) error {
		opts.corpora = []corpus{folderCorpus(folder)}
		return nil
	})
	flags.IntVar(&opts.repeats, "repeats", 3, "trials per cell; the median is reported")
	flags.DurationVar(&opts.limit, "limit", 100*time.Second, "stop sshfs and rclone after this long on the clock, and report a lower bound")
	flags.DurationVar(&opts.timeout, "timeout", 10*time.Minute, "fail a trial that takes this long in all")
	selectFlag(flags, "corpora", &opts.corpora, allCorpora)
	selectFlag(flags, "rows", &opts.rows, allRows)
	selectFlag(flags, "peers", &opts.peers, allPeers)
	selectFlag(flags, "links", &opts.links, allLinks)
	selectFlag(flags, "delegations", &opts.delegations, allDelegations)
	selectFlag(flags, "scales", &opts.scales, allScales)
	selectFlag(flags, "sizes", &opts.sizes, allSizes)
	if err := flags.Parse(args); err != nil {
		return options{}, err
	}
	if flags.NArg() > 0 {
		return options{}, fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	}
	if opts.repeats < 1 || opts.limit <= 0 || opts.timeout <= 0 {
		return options{}, errors.New("-repeats, -limit and -timeout must be positive")
	}
	var err error
	opts.binary, err = filepath.Abs(opts.binary)
	return opts, err
}

// selectFlag defines a flag that picks some of all by name, keeping their order.
func selectFlag[T fmt.Stringer](flags *flag.FlagSet, name string, selected *[]T, all []T) {
	var known []string
	for _, item := range all {
		known = append(known, item.String())
	}
	*selected = all
	usage := fmt.Sprintf("comma-separated `names`, or none (default %s)", strings.Join(known, ","))
	flags.Func(name, usage, func(list string) error {
		wanted := strings.Split(list, ",")
		for _, w := range wanted {
			if !slices.Contains(known, w) && w != "none" {
				return fmt.Errorf("%q is not one of %s", w, strings.Join(known, ", "))
			}
		}
		*selected = slices.DeleteFunc(slices.Clone(all), func(item T) bool {
			return !slices.Contains(wanted, item.String())
		})
		return nil
	})
}

// common returns those of items that were selected.
func common[T fmt.Stringer](items, selected []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !includes(selected, item) })
}

func includes[T fmt.Stringer](items []T, wanted T) bool {
	return slices.ContainsFunc(items, func(item T) bool { return item.String() == wanted.String() })
}
