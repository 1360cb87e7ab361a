package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print JSON", DisableDefaultText: true}
}

func reasonFlag() cli.Flag {
	return &cli.StringFlag{Name: "reason", Usage: "say why, in `TEXT`, for the record"}
}

func inFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "in", Usage: "work in `[NAME=]DIR`, if the source has been moved or copied there"}
}

// moved reads inFlag.
func moved(c *cli.Context) protocol.Moved {
	dirs := protocol.Moved{}
	for _, given := range c.StringSlice("in") {
		name, dir, named := strings.Cut(given, "=")
		if _, err := os.Stat(given); !named || err == nil {
			name, dir = "", given
		}
		dirs[name], _ = filepath.Abs(dir) // the daemon refuses what is not absolute
	}
	return dirs
}

func strictFlag() cli.Flag {
	return &cli.BoolFlag{Name: "strict", Usage: "make every call wait for the source", DisableDefaultText: true}
}

// minTrustFlag is for a lease whose peer is known. Anyone may hold a share's ticket.
func minTrustFlag() cli.Flag {
	return &cli.StringFlag{Name: "min-trust", Usage: "make it a review unless the peer's trust is at least `SCORE`, such as 0.8 or 80%"}
}

func nameFlag() cli.Flag {
	return &cli.StringFlag{Name: "name", Usage: "call the lease `NAME`, which then works wherever its ID does"}
}

// leaseFlags are those that leaseTerms reads, besides nameFlag and minTrustFlag.
func leaseFlags(ttl string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "ttl", Value: ttl, Usage: "end the lease after `DURATION`, such as 30m or 2h"},
		&cli.BoolFlag{Name: "read-only", Usage: "refuse all changes", DisableDefaultText: true},
		&cli.BoolFlag{Name: "review", Usage: "lend a private fork, whose changes wait for \"apply\"", DisableDefaultText: true},
		strictFlag(),
		&cli.StringSliceFlag{Name: "hide", Usage: "keep what matches `GLOB`, as in .gitignore, from the task"},
		&cli.BoolFlag{Name: "no-git", Usage: "keep the git directory, and so all history, from the task", DisableDefaultText: true},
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
	terms := protocol.Terms{TTL: protocol.Seconds(ttl.Seconds()), AccessMode: protocol.ReadWrite, Strict: c.Bool("strict"), Review: c.Bool("review") || c.IsSet("check")}
	if c.Bool("read-only") {
		terms.AccessMode = protocol.ReadOnly
	} else if c.IsSet("continue") && !c.IsSet("read-only") {
		terms.AccessMode = "" // that of the earlier lease
	}
	if c.IsSet("name") {
		var nameErr error
		if terms.Name, nameErr = protocol.CleanName(c.String("name")); nameErr != nil {
			return terms, exit{statusUsage, nameErr}
		}
	}
	var writeErr, deletesErr, journalErr, trustErr, portErr error
	terms.Publish, portErr = publishedPorts(c)
	terms.Grants = protocol.Grants{Hide: c.StringSlice("hide"), Protect: c.StringSlice("protect"), Allow: c.StringSlice("allow"), Local: c.StringSlice("local")}
	if c.Bool("no-git") {
		terms.Grants.Hide = append(terms.Grants.Hide, "/.git")
	}
	terms.Grants.MaxWrite, writeErr = amount(c, "max-write")
	terms.Grants.MaxDeletes, deletesErr = amount(c, "max-deletes")
	terms.MaxJournal, journalErr = limit(c, "max-journal")
	terms.MinTrust, trustErr = fraction(c, "min-trust")
	terms.Grants.Ask, terms.Grants.AskAtLimit = c.StringSlice("ask"), c.Bool("ask-at-limit")
	patience, askErr := duration(c, "ask-timeout")
	terms.AskTimeout = protocol.Seconds(patience.Seconds())
	return terms, cmp.Or(err, writeErr, deletesErr, journalErr, askErr, trustErr, portErr)
}

// requestFlags are those that baseRequest reads, besides leaseFlags.
func requestFlags() []cli.Flag {
	return append([]cli.Flag{
		minTrustFlag(),
		&cli.StringFlag{Name: "transport", Usage: "`NAME`: mount, archive, sshfs, storage or git", DefaultText: "mount if the peer offers it, else archive"},
		&cli.StringFlag{Name: "via", Usage: "for storage, leave the files at `URL`: s3://BUCKET/PREFIX or a WebDAV folder; for git, the remote"},
		&cli.StringFlag{Name: "snapshot-mode", Usage: "`MODE` for an archive's result: auto applies it, staged waits for \"apply\", discard drops it", DefaultText: "auto"},
		&cli.StringFlag{Name: "advertise", Usage: "for sshfs, tell the peer to dial `ADDR`"},
	}, sizeFlags()...)
}

func sizeFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "max-size", Usage: "refuse to lend more than `SIZE`, or \"none\"", DefaultText: "100MiB for an archive"},
		&cli.StringFlag{Name: "max-files", Usage: "refuse to lend more than `N` files, or \"none\"", DefaultText: "10000 for an archive"},
		&cli.StringFlag{Name: "max-file-size", Usage: "refuse to lend a file above `SIZE`, or \"none\"", DefaultText: "50MiB for an archive"},
	}
}

func sizeLimits(c *cli.Context) (limits protocol.Limits, err error) {
	var errs [3]error
	limits.MaxTotalBytes, errs[0] = limit(c, "max-size")
	limits.MaxFileCount, errs[1] = limit(c, "max-files")
	limits.MaxSingleFileBytes, errs[2] = limit(c, "max-file-size")
	return limits, cmp.Or(errs[:]...)
}

// baseRequest returns a request that still lacks its peer, task and resources.
func baseRequest(c *cli.Context) (protocol.Request, error) {
	request := protocol.Request{
		Transport: protocol.Transport(word(c, "transport")), SnapshotMode: protocol.SnapshotMode(word(c, "snapshot-mode")), Advertise: c.String("advertise"),
		Via: protocol.Via{URL: c.String("via")},
	}
	var errs [2]error
	request.Terms, errs[0] = leaseTerms(c)
	request.Limits, errs[1] = sizeLimits(c)
	switch mode := cmp.Or(request.SnapshotMode, protocol.SnapshotStaged); {
	case cmp.Or(request.Transport, protocol.Mount).Validate() != nil:
		return request, usage(c, "there is no transport %q here; use mount, archive, sshfs, storage or git, or leave --transport out", request.Transport)
	case request.CheckVia() != nil:
		return request, usage(c, "%v", request.CheckVia())
	case mode.Validate() != nil:
		return request, usage(c, "--snapshot-mode %q is not auto, staged or discard", mode)
	case (request.Review || c.IsSet("attempts")) && mode != protocol.SnapshotStaged:
		return request, usage(c, "a review is always staged; leave --snapshot-mode out")
	}
	return request, cmp.Or(errs[:]...)
}
