package rules

import (
	"path"
	"strings"
)

// Folders are patterns that cover directories and what is in them, but no other file by its own name.
type Folders Patterns

// CompileFolders is Compile for Folders.
func CompileFolders(texts []string) (Folders, error) {
	patterns, err := Compile(texts)
	return Folders(patterns), err
}

// Match reports whether a file is or lies in a matching directory.
func (fs Folders) Match(file string, isDir bool) bool { return fs.Which(file, isDir) != "" }

// Which returns the pattern that covers a file, or nothing. No name in a git
// directory counts: "build" would otherwise take the branch build/fix along.
func (fs Folders) Which(file string, isDir bool) string {
	if len(fs) == 0 {
		return ""
	}
	if !isDir {
		file = path.Dir(file)
	}
	outside, _, _ := strings.Cut("/"+Fold(file)+"/", "/.git/")
	return Patterns(fs).Which(strings.Trim(outside, "/"), true)
}

// NamingGit returns a pattern that matches .git or spells it out, or nothing.
func (fs Folders) NamingGit() string {
	for _, p := range fs {
		if !p.negated && strings.Contains("/"+p.glob+"/", "/.git/") {
			return p.text
		}
	}
	return Patterns(fs).Which(".git", true)
}
