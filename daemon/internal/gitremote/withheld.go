package gitremote

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/git"
	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
)

// historyNames are where version control keeps what is no longer, or not yet, in the files.
var historyNames = []string{".git", ".hg", ".jj", ".svn"}

func inHistory(name string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(name), "/"), func(part string) bool { return slices.Contains(historyNames, part) })
}

// A pushable is a source without what must stay off a remote.
type pushable struct {
	archive.Tree
	source     string
	scratch    *git.Scratch
	attributes bool
	// shown has the paths that git tracks or would add, in the work trees that have been asked. So a file that is made later stays behind.
	// They are composed, as git has them on macOS.
	shown, asked map[string]bool
	// enclosed has the answers of isEnclosed.
	enclosed map[string]bool
}

func newPushable(source string, scratch *git.Scratch) *pushable {
	return &pushable{source: source, scratch: scratch, shown: map[string]bool{}, asked: map[string]bool{}, enclosed: map[string]bool{}}
}

// Pushable returns the tree of the directory source, without any history and without the files that git ignores there.
// Unless attributes is set, .gitattributes files are left out too, since a checkout would convert files by them.
// It works in the folder scratch, which the caller removes.
func Pushable(tree archive.Tree, source, scratch string, attributes bool) (archive.Tree, error) {
	if err := Check(); err != nil {
		return nil, err
	}
	own, err := git.New(scratch, os.DevNull)
	p := newPushable(source, own)
	p.Tree, p.attributes = tree, attributes
	return p, err
}

func (p *pushable) Names(dir string) ([]string, error) {
	names, err := p.Tree.Names(dir)
	if err != nil {
		return nil, err
	}
	if err := p.enter(dir); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(names, func(name string) bool {
		rel := path.Join(dir, name)
		return inHistory(name) || !p.shown[norm.NFC.String(rel)] || (name == ".gitattributes" && !p.attributes) || isGitDir(filepath.Join(p.source, rel))
	}), nil
}

// enter must be called for a directory, and for all above it, before shown can tell of what is in it.
func (p *pushable) enter(dir string) error {
	if at := filepath.Join(p.source, dir); !p.asked[dir] && (dir == "." || isWorkTree(at)) {
		if err := p.ask(dir); err != nil {
			return fmt.Errorf("git cannot tell which files it ignores in %q: %w", at, err)
		}
	}
	return nil
}

// takes reports whether history, or something that git ignores, is in the way of a new file or folder. It follows no link.
func (p *pushable) takes(rel string, folder bool) (bool, error) {
	at := "."
	for name := range strings.SplitSeq(rel, "/") {
		if err := p.enter(at); err != nil {
			return false, err
		}
		at = path.Join(at, name)
		switch info, _ := os.Lstat(filepath.Join(p.source, at)); {
		case info == nil:
			return name == ".git" && p.isEnclosed(path.Dir(at)), nil
		case inHistory(name) || (info.IsDir() && isGitDir(filepath.Join(p.source, at))):
			return true, nil
		case !info.IsDir():
			return !p.shown[norm.NFC.String(at)], nil
		}
	}
	return !folder && !p.shown[norm.NFC.String(rel)], nil
}

// isEnclosed reports whether a repository further up tracks files in a directory. A .git there would take them over.
func (p *pushable) isEnclosed(dir string) bool {
	if _, known := p.enclosed[dir]; !known {
		at := filepath.Join(p.source, dir)
		inside, _ := os.ReadDir(at) // a submodule that is not checked out has nothing
		around, err := git.Enclosing(at)
		p.enclosed[dir] = len(inside) > 0 && (around != nil || err != nil)
	}
	return p.enclosed[dir]
}

// isWorkTree is false where .git is an empty folder or the like, as it is for git.
func isWorkTree(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ".git"))
	return err == nil && (!info.IsDir() || isGitDir(filepath.Join(dir, ".git")))
}

func isGitDir(dir string) bool {
	return paths.Exists(filepath.Join(dir, "HEAD")) && paths.Exists(filepath.Join(dir, "objects")) && paths.Exists(filepath.Join(dir, "refs"))
}

// ask notes what git shows in a directory. A repository in it is listed as a whole, and is asked in its turn.
func (p *pushable) ask(dir string) error {
	at := filepath.Join(p.source, dir)
	gitDir, top := p.repositoryOf(at)
	listed, err := git.Inspect(gitDir, "-C", at, "--work-tree="+top, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	for _, name := range git.Fields(listed) {
		for name = norm.NFC.String(path.Join(dir, name)); name != "." && !p.shown[name]; name = path.Dir(name) {
			p.shown[name] = true
		}
	}
	p.asked[dir] = err == nil
	return err
}

// repositoryOf returns the repository whose rules hold in a directory. If there is none, or if that ignores
// the very directory which the owner chose to lend, it is an empty one, so that only the directory's own rules count.
func (p *pushable) repositoryOf(dir string) (gitDir, top string) {
	for top = dir; !isWorkTree(top); top = filepath.Dir(top) {
		if top == "/" {
			return p.scratch.GitDir, dir
		}
	}
	gitDir = filepath.Join(top, ".git")
	if folder, inside := paths.Beneath(dir, top); inside {
		if _, err := git.Inspect(gitDir, "-C", top, "--work-tree="+top, "check-ignore", "--quiet", "--no-index", "./"+folder); err == nil {
			return p.scratch.GitDir, dir
		}
	}
	return gitDir, top
}
