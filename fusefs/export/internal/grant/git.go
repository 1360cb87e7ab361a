package grant

import (
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/rules"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

const gitLimit = 20 * time.Second

// probeAbove looks for a repository in each directory above rel. That comes
// before the task can see or change anything of that repository's.
func (g *Grant) probeAbove(rel string) {
	if dir := path.Dir(rel); !g.probed[dir] {
		g.probeAbove(dir)
		g.probe(dir)
	}
}

func (g *Grant) probe(dir string) {
	g.probed[dir] = true
	if st, err := g.stat(path.Join(dir, ".git")); err == nil && !g.ledger.own[st.Key] {
		g.learn(dir, st.Key)
	}
}

// probeEnclosing covers a lent directory that lies inside a repository.
func (g *Grant) probeEnclosing() {
	if _, err := g.stat(".git"); err == nil {
		return
	}
	top, _ := filepath.EvalSymlinks(g.root.Location())
	for dir := filepath.Dir(top); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			st, _ := g.stat(".")
			g.learn(".", st.Key)
			return
		}
	}
}

// git runs a command that only reads. Without git, or if it fails, nothing counts as tracked.
func git(dir string, args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), gitLimit)
	defer cancel()
	// An earlier task may have written this repository's config, and these commands run nothing else that it names.
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"-C", dir, "-c", "safe.directory=*", "-c", "core.fsmonitor=false"}, args)...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_") && !strings.HasPrefix(entry, "GIT_CONFIG_")
	}), "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=")
	output, _ := cmd.Output()
	return string(output)
}

// learn asks git about the repository whose work tree has the directory dir. key identifies the repository.
func (g *Grant) learn(dir string, key wire.ID) {
	top, _ := filepath.EvalSymlinks(g.root.Location())
	at := filepath.Join(top, dir)
	index, config := make(chan string), make(chan string)
	go func() { index <- git(at, "ls-files", "--stage", "--sparse", "-z") }()
	go func() { config <- git(at, "config", "--list", "--show-origin", "-z") }()
	places := strings.Split(git(at, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir", "--git-path", "hooks"), "\n")
	g.trust(dir, key, <-index)
	settings := strings.Split(<-config, "\x00")
	if len(places) < 4 {
		return
	}
	workTree, hooks := places[0], places[3]
	for _, gitDir := range places[1:3] {
		for _, name := range []string{"config", "hooks", "commondir", "config.worktree"} {
			g.close(top, filepath.Join(gitDir, name))
		}
	}
	if rel := g.close(top, hooks); rel != "" {
		g.followLinks(rel)
	}
	for setting := range slices.Chunk(settings[:len(settings)&^1], 2) {
		origin, inFile := strings.CutPrefix(setting[0], "file:")
		name, value, _ := strings.Cut(setting[1], "\n")
		if inFile && strings.HasPrefix(name, "include") && strings.HasSuffix(name, ".path") {
			g.close(top, resolve(filepath.Dir(resolve(workTree, origin)), value))
		}
	}
}

func resolve(dir, name string) string {
	if rest, atHome := strings.CutPrefix(name, "~/"); atHome {
		dir, _ = os.UserHomeDir()
		name = rest
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// within returns what lies below top of an absolute path: the path itself, and where its symlinks lead.
func within(top, file string) (rels []string) {
	resolved, _ := filepath.EvalSymlinks(file)
	for _, name := range []string{filepath.Clean(file), resolved} {
		if rel, inside := strings.CutPrefix(name, top+"/"); inside {
			rels = append(rels, rel)
		}
	}
	return rels
}

// close protects an absolute path, whether or not it exists, and returns where it is in the root, if it is.
func (g *Grant) close(top, file string) (rel string) {
	for _, rel = range within(top, file) {
		g.closed[rules.Fold(rel)] = true
	}
	return rel
}

// followLinks gives the target of each hidden or protected symlink in dir the same standing.
func (g *Grant) followLinks(dir string) {
	top, _ := filepath.EvalSymlinks(g.root.Location())
	entries, _ := os.ReadDir(filepath.Join(top, dir))
	for _, entry := range entries {
		rel := path.Join(dir, entry.Name())
		if entry.Type() != os.ModeSymlink {
			continue
		}
		if st, _ := g.stat(rel); g.ledger.own[st.Key] || g.allow.Match(rel, false) {
			continue
		}
		if rules.Secret(rel) && !g.tracked[rel] {
			for _, target := range within(top, filepath.Join(top, rel))[1:] {
				g.shut[rules.Fold(target)] = !g.tracked[target] && !g.allow.Match(target, false)
			}
		} else if g.guarded(rel) {
			g.close(top, filepath.Join(top, rel))
		}
	}
}
