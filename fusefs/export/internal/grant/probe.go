package grant

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/rules"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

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
	if st, err := g.root.Stat(path.Join(dir, ".git")); err == nil && !g.ledger.own[st.Key] {
		g.learn(dir, st.Key)
	}
}

// probeEnclosing covers a lent directory that lies inside a repository.
func (g *Grant) probeEnclosing() {
	if _, err := g.root.Stat(".git"); err == nil {
		return
	}
	top, _ := filepath.EvalSymlinks(g.root.Location())
	for dir := filepath.Dir(top); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			g.learn(".", keyOf(filepath.Join(dir, ".git")))
			return
		}
	}
}

// learn asks git about the repository whose work tree has the directory dir. key is that of its .git, if that is in sight.
func (g *Grant) learn(dir string, key wire.ID) {
	top, _ := filepath.EvalSymlinks(g.root.Location())
	at := filepath.Join(top, dir)
	// Where git fails, no secret counts as tracked.
	var entries index
	var config string
	var asking sync.WaitGroup
	asking.Go(func() { entries, _ = readIndex(at) })
	asking.Go(func() { config, _ = git(at, "config", "--list", "--show-origin", "-z") })
	// --path-format=absolute would resolve the symlinks on the way, which must be protected too.
	answer, _ := git(at, "rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir", "--git-path", "hooks")
	asking.Wait()
	places, settings := strings.Split(answer, "\n"), strings.Split(config, "\x00")
	if len(places) < 4 {
		// Otherwise the next lease would pass for the first, and believe what this task adds to the index.
		if !g.remembers(key) {
			g.distrust(key)
		}
		return
	}
	workTree, gitDir, commonDir, hooks := places[0], resolve(at, places[1]), resolve(at, places[2]), resolve(at, places[3])
	// A repository is the same one whichever of its worktrees or folders is lent.
	if !g.remembers(key) {
		resolved, _ := filepath.EvalSymlinks(commonDir)
		key = keyOf(resolved)
	}
	prefix, _ := filepath.Rel(workTree, at)
	g.trust(dir, prefix, key, entries)
	for _, in := range []string{gitDir, commonDir} {
		for _, name := range []string{"config", "hooks", "commondir", "config.worktree"} {
			g.close(top, resolve(in, name))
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

// resolve makes a path of git's absolute. It does not clean it, since ".." may follow a symlink.
func resolve(dir, name string) string {
	if rest, atHome := strings.CutPrefix(name, "~/"); atHome {
		dir, _ = os.UserHomeDir()
		name = rest
	}
	if filepath.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

// route returns what lies below top of the way to an absolute path: each symlink on it, and its end, which need not exist.
func route(top, file string) (rels []string) {
	const maxLinks = 40
	at := "/"
	note := func() {
		if rel, inside := strings.CutPrefix(at, top+"/"); inside {
			rels = append(rels, rel)
		}
	}
	for names, links := strings.Split(file, "/"), 0; len(names) > 0 && links < maxLinks; {
		at, names = filepath.Join(at, names[0]), names[1:]
		if target, err := os.Readlink(at); err == nil {
			note()
			if at, links = filepath.Dir(at), links+1; filepath.IsAbs(target) {
				at = "/"
			}
			names = append(strings.Split(target, "/"), names...)
		}
	}
	note()
	return rels
}

// close protects the way to an absolute path, and returns where that ends in the root, if it does.
func (g *Grant) close(top, file string) (rel string) {
	for _, rel = range route(top, file) {
		g.closed[rules.Fold(rel)] = true
		_, absent := g.root.Stat(rel)
		for dir := rel; dir != "."; {
			dir = path.Dir(dir)
			if g.above[rules.Fold(dir)] = true; absent != nil && !rules.Reserved(rel) {
				g.wary[rules.Fold(dir)] = true
			}
		}
	}
	return rel
}

// followLinks gives the target of each hidden or protected symlink in dir the same standing.
func (g *Grant) followLinks(dir string) {
	top, _ := filepath.EvalSymlinks(g.root.Location())
	entries, _ := os.ReadDir(filepath.Join(top, dir))
	for _, entry := range entries {
		if entry.Type() != os.ModeSymlink {
			continue
		}
		rel := path.Join(dir, entry.Name())
		st, _ := g.root.Stat(rel)
		byDefault, hidden := !g.ledger.own[st.Key] && !g.allow.Match(rel, false), g.hide.Match(rel, false)
		switch {
		case hidden || (byDefault && rules.Secret(rel) && !g.tracked[rel]):
			for _, target := range route(top, filepath.Join(top, rel)) {
				if target != rel && (hidden || (!g.tracked[target] && !g.allow.Match(target, false))) {
					g.shut[rules.Fold(target)] = true
				}
			}
		case g.protect.Match(rel, false) || (byDefault && g.guarded(rel)):
			g.close(top, filepath.Join(top, rel))
		}
	}
}
