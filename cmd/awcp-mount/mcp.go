package main

import (
	"cmp"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/daemon"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// idleFlags are those of the reference's MCP server that change nothing here, by the reason.
var idleFlags = []struct {
	names  []string
	reason string
}{
	{[]string{"port"}, "the daemon is reached through its socket in $AWCP_HOME"},
	{[]string{"environment-dir", "temp-dir"}, "all state is kept in $AWCP_HOME"},
	{[]string{"ssh-ca-key", "ssh-key-dir", "ssh-port", "ssh-user"}, "each lease has its own SSH server, port and keys"},
	{[]string{"storage-endpoint", "storage-local-dir"}, "there is no transport storage"},
	{[]string{"git-remote-url", "git-auth-type", "git-token", "git-ssh-key-path", "git-delete-remote-branch"}, "there is no transport git"},
}

func mcpCommand() *cli.Command {
	flags := append(leaseFlags("1h"),
		&cli.StringSliceFlag{Name: "peers", Usage: "the executors, as a `LIST` of URLs, names or pairing strings with commas", DefaultText: "a local one, then all that are paired"},
		&cli.StringSliceFlag{Name: "allow-dir", Usage: "let the model lend what is in `DIR`, besides the client's roots"},
		&cli.StringFlag{Name: "transport", Usage: "`NAME`: mount, archive or sshfs", DefaultText: "mount if the peer offers it, else archive"},
		&cli.StringFlag{Name: "snapshot-mode", Usage: "`MODE` for results: auto, staged or discard", DefaultText: "auto"},
		&cli.StringFlag{Name: "max-total-bytes", Usage: "refuse to lend more than `SIZE`, or \"none\"", DefaultText: "100MiB for an archive"},
		&cli.StringFlag{Name: "max-file-count", Usage: "refuse to lend more than `N` files, or \"none\"", DefaultText: "10000 for an archive"},
		&cli.StringFlag{Name: "max-single-file-bytes", Usage: "refuse to lend a file above `SIZE`, or \"none\"", DefaultText: "50MiB for an archive"},
		&cli.UintFlag{Name: "default-ttl", Usage: "--ttl, in `SECONDS`", DefaultText: "3600"},
		&cli.StringFlag{Name: "default-access-mode", Value: "rw", Usage: "`MODE`: rw, or ro for --read-only"},
		&cli.StringFlag{Name: "ssh-host", Usage: "for sshfs, tell the peer to dial `HOST`"},
		&cli.StringFlag{Name: "log-file", Usage: "also append the log to `FILE`"},
		&cli.StringFlag{Name: "daemon-url", Hidden: true},
	)
	for _, idle := range idleFlags {
		for _, name := range idle.names {
			flags = append(flags, &cli.StringFlag{Name: name, Hidden: true})
		}
	}
	return &cli.Command{
		Name: "mcp", ArgsUsage: " ",
		Usage:       "let an AI agent delegate, as an MCP server on standard input and output",
		Description: "The flags are bounds. The model may ask for less, and never for more.\n\nExample: awcp-mount mcp --allow-dir ~/src --peers build --review",
		Flags:       flags, Action: serveMCP,
	}
}

func serveMCP(c *cli.Context) error {
	if _, err := exactly(c, 0); err != nil {
		return err
	}
	options := daemon.MCPOptions{
		Dirs:  c.StringSlice("allow-dir"),
		Peers: slices.DeleteFunc(strings.Split(strings.Join(c.StringSlice("peers"), ","), ","), func(peer string) bool { return strings.TrimSpace(peer) == "" }),
	}
	if c.IsSet("peers") && len(options.Peers) == 0 {
		return usage(c, "--peers names no executor")
	}
	var err error
	if options.Request, err = loosestRequest(c); err != nil {
		return err
	}
	if c.IsSet("log-file") {
		file, err := os.OpenFile(c.String("log-file"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return usage(c, "cannot write the --log-file: %v", err)
		}
		defer file.Close()
		log.SetOutput(io.MultiWriter(file, os.Stderr))
	}
	for _, idle := range idleFlags {
		for _, name := range idle.names {
			if c.IsSet(name) {
				log.Printf("--%s is ignored: %s", name, idle.reason)
			}
		}
	}
	if options.Home, err = daemon.Home(); err != nil {
		return err
	}
	leases, err := connect()
	if err != nil {
		return err
	}
	return daemon.ServeMCP(c.Context, leases, options)
}

func loosestRequest(c *cli.Context) (protocol.Request, error) {
	request := protocol.Request{
		Transport: protocol.Transport(word(c, "transport")), SnapshotMode: protocol.SnapshotMode(word(c, "snapshot-mode")), Advertise: c.String("ssh-host"),
	}
	var errs [4]error
	request.Terms, errs[0] = leaseTerms(c)
	request.Limits.MaxTotalBytes, errs[1] = limit(c, "max-total-bytes")
	request.Limits.MaxFileCount, errs[2] = limit(c, "max-file-count")
	request.Limits.MaxSingleFileBytes, errs[3] = limit(c, "max-single-file-bytes")
	if c.IsSet("default-ttl") {
		request.TTL = protocol.Seconds(c.Uint("default-ttl"))
	}
	access := protocol.AccessMode(word(c, "default-access-mode"))
	if access == protocol.ReadOnly {
		request.AccessMode = access
	}
	mode := cmp.Or(request.SnapshotMode, protocol.SnapshotStaged)
	switch invalid := cmp.Or(protocol.LeaseConfig{TTL: request.TTL, AccessMode: access}.Validate(), mode.Validate()); {
	case cmp.Or(errs[:]...) != nil:
		return request, cmp.Or(errs[:]...)
	case invalid != nil:
		return request, usage(c, "%v", invalid)
	case cmp.Or(request.Transport, protocol.Mount).Validate() != nil:
		return request, usage(c, "there is no transport %q here; use mount, archive or sshfs, or leave --transport out", request.Transport)
	case c.IsSet("daemon-url"):
		return request, usage(c, "--daemon-url is not supported; set AWCP_HOME to the home of the daemon to use")
	case c.IsSet("ttl") && c.IsSet("default-ttl"):
		return request, usage(c, "--ttl and --default-ttl say the same; leave one out")
	case request.Review && mode != protocol.SnapshotStaged:
		return request, usage(c, "--review is always staged; leave --snapshot-mode out")
	}
	return request, nil
}
