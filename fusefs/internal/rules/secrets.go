package rules

import (
	_ "embed"
	"path"
	"slices"
	"strings"
)

//go:embed secrets.txt
var secretsList string

// A namePattern is a line of a list. Every name in a listing is held against each, so it is no general glob.
type namePattern struct {
	// folder is empty, or the name of the one that the file must be in, between slashes.
	folder     string
	start, end string
	star       bool
}

func (p namePattern) matches(dir, name string) bool {
	rest, starts := strings.CutPrefix(name, p.start)
	return starts && (rest == "" || p.star) && strings.HasSuffix(rest, p.end) && strings.HasSuffix(dir, p.folder)
}

var secrets = func() (patterns []namePattern) {
	for line := range strings.Lines(secretsList) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0] == "#" {
			continue
		}
		var p namePattern
		folder, name := path.Split(fields[0])
		if p.start, p.end, p.star = strings.Cut(name, "*"); folder != "" {
			p.folder = "/" + folder
		}
		patterns = append(patterns, p)
	}
	return patterns
}()

// Secret reports whether a file's path is that of a secret.
func Secret(file string) bool {
	dir, name := path.Split("/" + Fold(file))
	return slices.ContainsFunc(secrets, func(p namePattern) bool { return p.matches(dir, name) }) &&
		!slices.ContainsFunc(strings.Split(dir, "/"), func(folder string) bool { return folder == ".git" || Installed(folder) })
}
