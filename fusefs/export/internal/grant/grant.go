// Package grant decides what a task may see and change in one lent directory.
//
// The lease's own patterns hold for every path. The default rules hold only for
// what the task did not make itself, which is known by its place on disk: see
// Named. Nothing here walks the tree in advance, so a lease starts at once.
package grant

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"sync"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/rules"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Config describes a Grant.
type Config struct {
	protocol.Grants
	// StateDir is the lease's own. MemoryDir is shared by all leases, and outlasts them.
	StateDir, MemoryDir string
	// Notice must not block for long.
	Notice func(kind protocol.NoticeKind, path string)
}

// A Grant is safe for concurrent use.
type Grant struct {
	config                    Config
	root                      *confine.Root // sees everything
	hide, protect, allow, ask rules.Patterns
	local                     rules.Folders

	mu     sync.Mutex
	ledger *ledger
	probed map[string]bool // directories that have been looked at for a repository
	// tracked holds the secrets that git tracks. closed and shut hold, folded, the paths
	// that are protected or hidden because a repository or a symlink leads to them.
	tracked, closed, shut map[string]bool
	// above holds the directories above closed paths, and wary those of them that Wary is true of.
	above, wary map[string]bool
}

// Open returns the grant for root.
func Open(root *confine.Root, config Config) (*Grant, error) {
	g := &Grant{
		config: config, root: root,
		probed: map[string]bool{}, tracked: map[string]bool{}, closed: map[string]bool{}, shut: map[string]bool{},
		above: map[string]bool{}, wary: map[string]bool{},
	}
	var errs [6]error
	g.hide, errs[0] = rules.Compile(config.Hide)
	g.protect, errs[1] = rules.Compile(config.Protect)
	g.allow, errs[2] = rules.Compile(config.Allow)
	g.ask, errs[4] = rules.Compile(config.Ask)
	g.local, errs[5] = rules.CompileFolders(config.Local)
	g.ledger, errs[3] = openLedger(config.StateDir)
	if err := cmp.Or(errs[:]...); err != nil {
		g.Close()
		return nil, fmt.Errorf("open the grants: %w", err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.probeEnclosing()
	g.probe(".")
	g.followLinks(".")
	return g, nil
}

// Close releases the grant.
func (g *Grant) Close() { g.ledger.close() }

// Describe tells a mount when to wait for the source's verdict.
func (g *Grant) Describe(terms *wire.Terms) {
	g.mu.Lock()
	defer g.mu.Unlock()
	terms.Hide, terms.Protect, terms.CountsDeletes = g.config.Hide, g.config.Protect, g.config.MaxDeletes != nil
	terms.Ask, terms.Local = g.config.Ask, g.config.Local
	if limit := g.config.MaxWrite; limit != nil {
		terms.WriteLeft = new(max(0, *limit-g.ledger.written))
	}
}

// withheld reports whether the lease's own patterns hide a path. The source has no part in a local folder.
func (g *Grant) withheld(rel string, isDir bool) bool {
	return g.hide.Match(rel, isDir) || g.local.Match(rel, isDir)
}

// Hidden is the root's confine.Hides. st has no Key for a directory on the way to something else.
func (g *Grant) Hidden(rel string, st *confine.Stat) bool {
	if g.withheld(rel, st.Mode.IsDir()) {
		return true
	}
	secret := !st.Mode.IsDir() && rules.Secret(rel)
	g.mu.Lock()
	defer g.mu.Unlock()
	if covers(g.shut, rel) {
		return true
	}
	if !secret || g.ledger.own[st.Key] || g.allow.Match(rel, false) {
		return false
	}
	if g.probeAbove(rel); g.tracked[rel] {
		return false
	}
	g.config.Notice(protocol.NoticeHidden, rel)
	return true
}

// Protected reports whether a task may not change, make or remove what is at rel.
func (g *Grant) Protected(rel string, isDir bool) bool {
	if rel == "." {
		return false
	}
	if g.protect.Match(rel, isDir) || rules.Fold(rel) == rules.File {
		return true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.probeAbove(rel)
	return g.guarded(rel) && !g.allow.Match(rel, isDir)
}

// guarded reports whether a default rule protects rel.
func (g *Grant) guarded(rel string) bool {
	for guard := range guardsOf(rel) {
		st, err := g.root.Stat(guard.path)
		if err == nil && !g.ledger.own[st.Key] && (!guard.fileOnly || !st.Mode.IsDir()) {
			return true
		}
	}
	return covers(g.closed, rel)
}

// covers reports whether a set of folded paths has rel or a directory above it.
func covers(set map[string]bool, rel string) bool {
	// path.Dir would read the whole path again at each step.
	for at := rules.Fold(rel); len(set) > 0 && at != "." && at != ""; at = at[:max(0, strings.LastIndexByte(at, '/'))] {
		if set[at] {
			return true
		}
	}
	return false
}

// Wary reports whether a directory lacks a name that the task may not make, and that a mount cannot foresee.
func (g *Grant) Wary(dir string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.probeAbove(path.Join(dir, "x"))
	return g.wary[rules.Fold(dir)]
}

// A guard is a file that protects a path, if it exists and the task did not make it.
type guard struct {
	path     string
	fileOnly bool
}

// guardsOf yields a folder like .vscode for all in it, a git directory for its
// hooks and config, and a .git that is a file for itself.
func guardsOf(rel string) func(func(guard) bool) {
	return func(yield func(guard) bool) {
		if !strings.HasPrefix(rel, ".") && !strings.Contains(rel, "/.") {
			return
		}
		names, folded := strings.Split(rel, "/"), strings.Split(rules.Fold(rel), "/")
		gitAt := -1
		for i, name := range folded {
			more := true
			switch {
			case gitAt >= 0 && rules.SteersGit(name) && (name == "hooks" || i == len(names)-1) && isGitDir(folded[gitAt+1:i]):
				more = yield(guard{path: path.Join(names[:i]...)})
			case gitAt >= 0:
			case rules.Installed(name):
				return
			case name == ".git":
				gitAt, more = i, i < len(names)-1 || yield(guard{rel, true})
			case rules.RunsCode(name):
				more = yield(guard{path: path.Join(names[:i+1]...)})
			}
			if !more {
				return
			}
		}
	}
}

// isGitDir reports whether the names below a .git can lead to a git directory:
// itself, a submodule's or a worktree's. A branch may well be named "config".
func isGitDir(names []string) bool {
	if len(names) == 0 {
		return true
	}
	inner := "/" + strings.Join(names, "/") + "/"
	return (names[0] == "modules" || names[0] == "worktrees") && len(names) > 1 &&
		!strings.Contains(inner, "/refs/heads/") && !strings.Contains(inner, "/refs/remotes/") && !strings.Contains(inner, "/refs/tags/")
}
