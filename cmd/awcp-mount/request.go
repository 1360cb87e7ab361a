package main

import (
	"cmp"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func delegationRequest(c *cli.Context) (protocol.Request, error) {
	prompt := c.String("prompt")
	request := protocol.Request{
		ExecutorURL: c.String("peer"), Token: strings.TrimSpace(c.String("token")),
		Task:      protocol.Task{Description: headline(prompt), Prompt: prompt},
		Transport: protocol.Transport(word(c, "transport")), SnapshotMode: protocol.SnapshotMode(word(c, "snapshot-mode")),
		Listen: c.String("listen"), Advertise: c.String("advertise"), NoWait: !c.Bool("detach"),
	}
	if request.Continue = c.String("continue"); request.Continue == "" && (c.IsSet("continue") || request.ExecutorURL == "" || !c.IsSet("prompt") || len(arguments(c)) == 0) {
		return request, usage(c, "delegate needs --peer URL, --prompt TEXT and a directory, or --continue ID")
	}
	for _, arg := range arguments(c) {
		resource, err := parseResource(c, arg)
		if err != nil {
			return request, err
		}
		request.Environment.Resources = append(request.Environment.Resources, resource)
	}
	var errs [4]error
	request.Terms, errs[0] = leaseTerms(c)
	if request.Continue != "" && !c.IsSet("read-only") {
		request.AccessMode = ""
	}
	request.Limits.MaxTotalBytes, errs[1] = limit(c, "max-size")
	request.Limits.MaxFileCount, errs[2] = limit(c, "max-files")
	request.Limits.MaxSingleFileBytes, errs[3] = limit(c, "max-file-size")
	return request, cmp.Or(errs[:]...)
}

func headline(prompt string) string {
	const limit = 100
	first, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	letters := []rune(strings.TrimSpace(first))
	return cmp.Or(string(letters[:min(limit, len(letters))]), "task")
}

// parseResource reads [NAME=]DIR[:ro|:rw]. A directory that exists under the very name typed wins.
func parseResource(c *cli.Context, arg string) (protocol.Resource, error) {
	resource := protocol.Resource{Name: "workspace", Type: protocol.Filesystem, Mode: protocol.ReadWrite}
	exists := func() bool {
		_, err := os.Stat(arg)
		return err == nil
	}
	if name, dir, named := strings.Cut(arg, "="); named && !exists() && !strings.Contains(name, "/") {
		resource.Name, arg = strings.TrimSpace(name), dir
	}
	if i := strings.LastIndexByte(arg, ':'); i >= 0 && !exists() {
		if mode := protocol.AccessMode(strings.ToLower(strings.TrimSpace(arg[i+1:]))); mode == protocol.ReadOnly || mode == protocol.ReadWrite {
			resource.Mode, arg = mode, arg[:i]
		}
	}
	var err error
	resource.Source, err = absolute(c, arg)
	return resource, err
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
