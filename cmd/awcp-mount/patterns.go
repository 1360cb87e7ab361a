package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/fusefs/export"
)

// checkPatterns refuses what is no pattern, and the slips that make a pattern match nothing and so
// lend what it was meant to keep.
func checkPatterns(c *cli.Context, dirs ...string) error {
	for _, flag := range []string{"hide", "protect", "ask"} {
		for _, pattern := range c.StringSlice(flag) {
			if strings.Contains(strings.ReplaceAll(pattern, `\,`, ""), ",") {
				return usage(c, `--%s %q is one pattern; repeat the flag for each, or write \, for a comma in a name`, flag, pattern)
			}
			if meant := mistakenPath(pattern, dirs); meant != "" {
				return usage(c, "--%s %q would match nothing, since a pattern starts at the lent directory; write %q", flag, pattern, meant)
			}
		}
	}
	for _, flag := range []string{"hide", "protect", "ask", "allow", "local"} {
		if _, _, err := export.PatternsBelow(c.StringSlice(flag), "."); err != nil {
			return usage(c, "--%s: %v", flag, err)
		}
	}
	return nil
}

// mistakenPath returns the pattern that was meant, if this one spells out the way into one of dirs.
func mistakenPath(pattern string, dirs []string) string {
	first, _, _ := strings.Cut(strings.TrimLeft(filepath.Clean(pattern), "/"), "/")
	if slices.ContainsFunc(dirs, func(dir string) bool {
		_, err := os.Lstat(filepath.Join(expand(dir), first))
		return err == nil
	}) {
		return ""
	}
	for _, dir := range dirs {
		_, fromInside := below(dir, ".")
		if rest, inside := below(dir, pattern); inside && rest != "." && (!fromInside || filepath.IsAbs(expand(pattern))) {
			return "/" + rest
		}
	}
	return ""
}

// below returns where path is in dir. Either may be relative, or start with ~.
func below(dir, path string) (rest string, inside bool) {
	dir, _ = filepath.Abs(expand(dir))
	path, _ = filepath.Abs(expand(path))
	rest, err := filepath.Rel(dir, path)
	return rest, err == nil && filepath.IsLocal(rest)
}

// expand replaces a leading ~ that the shell has left.
func expand(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}
