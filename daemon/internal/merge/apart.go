package merge

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/git"
)

// apart returns those of some paths in the working tree whose content we cannot give to git: it ignores them, they are in
// another repository, or it would run a filter such as LFS's on them. A folder's path is given with a slash, and comes back without.
// It goes by the rules in a tree.
func (r *repository) apart(tree changeset.Tree, paths []string) (map[string]bool, error) {
	nested, err := r.copyRules(tree, paths)
	if err != nil {
		return nil, err
	}
	apart := map[string]bool{}
	paths = slices.DeleteFunc(slices.Clone(paths), func(rel string) bool {
		apart[path.Clean(rel)] = nested(path.Dir(rel))
		return apart[path.Clean(rel)] || rel == "./"
	})
	ignored, err := r.owner.Ignored(paths)
	if err != nil {
		return nil, err
	}
	for _, s := range []*side{r.owner, r.task} {
		if s == nil || len(ignored) == 0 {
			continue
		}
		tracked, err := s.Run("ls-files", "-z")
		if err != nil {
			return nil, err
		}
		for _, rel := range git.Fields(tracked) {
			delete(ignored, rel)
		}
	}
	for rel := range ignored {
		apart[path.Clean(rel)] = true
	}
	listed, err := r.owner.Feed(strings.NewReader(git.List(paths)), "check-attr", "-z", "--stdin", "filter")
	for fields := range slices.Chunk(strings.Split(listed, "\x00"), 3) {
		if len(fields) == 3 && fields[2] != "unspecified" && fields[2] != "unset" && !strings.HasSuffix(fields[0], "/") {
			apart[fields[0]] = true
		}
	}
	return apart, err
}

// copyRules gives the scratch working tree a tree's files that say how git treats some paths.
// nested tells whether a folder above one of them is in a repository of its own.
func (r *repository) copyRules(tree changeset.Tree, paths []string) (nested func(dir string) bool, err error) {
	if err := errors.Join(os.RemoveAll(r.owner.WorkTree), os.Mkdir(r.owner.WorkTree, 0o777)); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(r.owner.WorkTree)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	known := map[string]bool{}
	var visit func(dir string) error
	visit = func(dir string) error {
		if _, seen := known[dir]; seen {
			return nil
		}
		if known[dir] = false; dir != "." {
			if err := visit(path.Dir(dir)); err != nil {
				return err
			}
		}
		files, err := tree(path.Join(r.workTree, dir))
		known[dir] = dir != "." && (known[path.Dir(dir)] || files[".git"] != nil)
		for _, name := range []string{".gitignore", ".gitattributes"} {
			if file := files[name]; err == nil && file.Regular() {
				_, err = copyFile(root, path.Join(dir, name), file)
			}
		}
		return unlessUnavailable(err)
	}
	for _, rel := range paths {
		if err := visit(path.Dir(rel)); err != nil {
			return nil, err
		}
	}
	return func(dir string) bool { return known[dir] }, nil
}
