package paths

import (
	"os"
	"path/filepath"
	"slices"
)

// A Project is the folder that someone who stands in it means by "here".
type Project string

// ProjectAt returns the repository around a resolved directory or, outside any, the nearest of the lent folders around it.
func ProjectAt(dir string, lent []string) (_ Project, found bool) {
	root, found := nearest(dir, isRepository)
	if !found {
		root, found = nearest(dir, func(above string) bool { return slices.Contains(lent, above) })
	}
	return Project(root), found
}

// Has reports whether a lent folder is the project's. A repository inside or around the project is another one.
func (p Project) Has(lent string) bool {
	inner, outer := lent, string(p)
	if !Within(inner, outer) {
		inner, outer = outer, inner
	}
	if !Within(inner, outer) {
		return false
	}
	first, _ := nearest(inner, func(above string) bool { return above == outer || isRepository(above) })
	return first == outer
}

func nearest(dir string, is func(string) bool) (string, bool) {
	for !is(dir) {
		if dir == filepath.Dir(dir) {
			return "", false
		}
		dir = filepath.Dir(dir)
	}
	return dir, true
}

// isRepository leaves out the user's home. A repository there holds dotfiles, and the folders below it are unrelated.
func isRepository(dir string) bool {
	if !slices.ContainsFunc([]string{".git", ".hg", ".jj"}, func(mark string) bool { return Exists(filepath.Join(dir, mark)) }) {
		return false
	}
	home, err := os.UserHomeDir()
	return err != nil || Resolve(home) != dir
}
