package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func delegationRequest(c *cli.Context) (protocol.Request, error) {
	request, err := baseRequest(c)
	if err != nil {
		return request, err
	}
	request.ExecutorURL, request.Token = c.String("peer"), strings.TrimSpace(c.String("token"))
	request.Task = protocol.Task{Description: headline(c.String("prompt")), Prompt: c.String("prompt")}
	request.Listen, request.NoWait = c.String("listen"), !c.Bool("detach")
	if request.Continue = c.String("continue"); request.Continue == "" && (c.IsSet("continue") || request.ExecutorURL == "" || !c.IsSet("prompt") || len(arguments(c)) == 0) {
		return request, usage(c, "delegate needs --peer URL, --prompt TEXT and a directory, or --continue ID")
	}
	if request.Continue != "" && !c.IsSet("read-only") {
		request.AccessMode = ""
	}
	request.Environment.Resources, err = parseResources(c, arguments(c))
	return request, err
}

func parseResources(c *cli.Context, args []string) (resources []protocol.Resource, err error) {
	for _, arg := range args {
		resource, err := parseResource(c, arg)
		if err != nil {
			return nil, err
		}
		resources = append(resources, resource)
	}
	return resources, checkPatterns(c, sources(resources)...)
}

func sources(resources []protocol.Resource) (dirs []string) {
	for _, resource := range resources {
		dirs = append(dirs, resource.Source)
	}
	return dirs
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

func shareRequest(c *cli.Context, dir string) (protocol.ShareRequest, error) {
	terms, err := leaseTerms(c)
	if err == nil {
		dir, err = absolute(c, dir)
	}
	return protocol.ShareRequest{Dir: dir, Description: "share", Terms: terms}, cmp.Or(err, checkPatterns(c, dir))
}

// absolute refuses an empty name, such as an unset variable's, which would lend the working directory.
func absolute(c *cli.Context, dir string) (string, error) {
	if dir == "" {
		return "", usage(c, "the directory's name is empty; write . for the current one")
	}
	return filepath.Abs(dir)
}
