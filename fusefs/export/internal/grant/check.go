package grant

import (
	"cmp"
	"errors"
	"path"
	"strings"
	"syscall"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/rules"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Look describes what is at rel, hidden or not. The Stat has no Mode if nothing is.
func (g *Grant) Look(rel string) *confine.Stat {
	st, _ := g.root.Stat(rel)
	return &st
}

// Change refuses a change to the file at rel, or its removal. A hidden file seems not to be there.
func (g *Grant) Change(rel string, st *confine.Stat) error {
	switch {
	case st.Mode == 0:
		return nil // the op will find that out itself
	case g.Hidden(rel, st):
		return syscall.ENOENT
	case g.Protected(rel, st.Mode.IsDir()):
		return syscall.EACCES
	}
	return nil
}

// Place refuses to let a file take the name rel from what has it now.
func (g *Grant) Place(rel string, isDir bool, st *confine.Stat) error {
	if g.withheld(rel, isDir) || g.Protected(rel, isDir) {
		return syscall.EACCES
	}
	// A symlink on the way to a protected path would lead it elsewhere.
	g.mu.Lock()
	diverts := !isDir && g.above[rules.Fold(rel)] && !g.allow.Match(rel, true)
	g.mu.Unlock()
	if diverts {
		return syscall.EACCES
	}
	if st.Mode != 0 && (g.Hidden(rel, st) || g.Protected(rel, st.Mode.IsDir())) {
		return syscall.EACCES
	}
	return nil
}

// Move refuses to let a file, and all below it, go from one name to another.
// Otherwise a path could be moved out from under its rule.
func (g *Grant) Move(from, to string) error {
	if err := g.Change(from, g.Look(from)); err != nil {
		return err
	}
	return g.walk(from, func(rel string, st *confine.Stat) error {
		if rel != from && (g.Hidden(rel, st) || g.Protected(rel, st.Mode.IsDir())) {
			return syscall.EACCES
		}
		there := to + rel[len(from):]
		return g.Place(there, st.Mode.IsDir(), g.Look(there))
	})
}

// walk visits rel and all below it. What cannot be listed cannot be vouched for.
func (g *Grant) walk(rel string, visit func(string, *confine.Stat) error) error {
	st, err := g.root.Stat(rel)
	if errors.Is(err, syscall.ENOENT) {
		return nil
	}
	if err == nil {
		err = visit(rel, &st)
	}
	if err != nil || !st.Mode.IsDir() {
		return err
	}
	names, err := g.root.Names(rel)
	for _, name := range names {
		if err == nil {
			err = g.walk(path.Join(rel, name), visit)
		}
	}
	return err
}

// Notable reports whether the owner should hear that a task has made a file at rel.
func Notable(rel string) bool {
	for guard := range guardsOf(rel) {
		return !strings.HasSuffix(rel, ".sample") || !strings.Contains(guard.path+"/", ".git/")
	}
	// Git takes any folder with a HEAD, objects and refs for a repository, and obeys its config.
	folded := "/" + rules.Fold(rel)
	return rules.Secret(rel) || (strings.HasSuffix(folded, "/head") && !strings.Contains(folded, "/.git/"))
}

// Named is told that the task has given a file, and so all below it, the name
// rel. Where a default rule would now cover that, it is noted as the task's own.
func (g *Grant) Named(rel string, moved bool) error {
	if moved || strings.Contains(rel, ".") || Notable(rel) {
		return g.walk(rel, g.Adopt)
	}
	return nil
}

// Adopt is Named for one file, and nothing below it.
func (g *Grant) Adopt(rel string, st *confine.Stat) error {
	isDir := st.Mode.IsDir()
	if !isDir && Notable(rel) {
		g.config.Notice(protocol.NoticeCreated, rel)
	}
	name := rules.Fold(path.Base(rel))
	_, belowGit, _ := strings.Cut("/"+rules.Fold(rel), "/.git/")
	if name != ".git" && !rules.RunsCode(name) && (isDir || !rules.Secret(rel)) && (!isDir || belowGit == "" || !isGitDir(strings.Split(belowGit, "/"))) {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if name == ".git" {
		g.distrust(st.Key)
	}
	return g.ledger.adopt(st.Key)
}

// Made is told of each file that the task makes.
func (g *Grant) Made(key wire.ID) error {
	if g.config.MaxDeletes == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ledger.make(key)
}

// Removed is told of a file that the task has removed. Where the filesystem
// keeps no birth times, the owner's next file could have the same key.
func (g *Grant) Removed(key wire.ID) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ledger.disown(key)
}

// Write counts bytes against the limit, or refuses them.
func (g *Grant) Write(rel string, size int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.spend(&g.ledger.written, size, g.config.MaxWrite, protocol.NoticeMaxWrite, rel, syscall.EDQUOT)
}

// Delete counts the removal of a file that the task did not make, or refuses it.
func (g *Grant) Delete(rel string) error {
	if g.config.MaxDeletes == nil {
		return nil
	}
	st, err := g.root.Stat(rel)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil || g.ledger.made[st.Key] {
		return nil
	}
	return g.spend(&g.ledger.deleted, 1, g.config.MaxDeletes, protocol.NoticeMaxDeletes, rel, syscall.EPERM)
}

func (g *Grant) spend(spent *int64, amount int64, limit *int64, kind protocol.NoticeKind, rel string, refusal error) error {
	if limit == nil {
		return nil
	}
	if amount > *limit-*spent {
		g.config.Notice(kind, rel)
		*spent = *limit // a smaller write after a refused one would leave a hole
		return cmp.Or(refusal, g.ledger.saveCounts())
	}
	*spent += amount
	return g.ledger.saveCounts()
}
