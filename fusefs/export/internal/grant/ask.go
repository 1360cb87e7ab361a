package grant

import (
	"cmp"
	"io/fs"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
)

// AsksAtAll reports whether any mutation could need the owner's approval.
func (g *Grant) AsksAtAll() bool { return len(g.ask) > 0 || g.config.AskAtLimit }

// Asks returns the pattern, if any, by which a change at rel needs approval.
func (g *Grant) Asks(rel string, isDir bool) string { return g.ask.Which(rel, isDir) }

// FirstAsk is Asks for a file that could be anywhere.
func (g *Grant) FirstAsk() string { return cmp.Or(g.config.Ask...) }

// AsksOfMove is Asks for a file and all below it, where they are and where they would go.
func (g *Grant) AsksOfMove(from, to string) (pattern string) {
	if len(g.ask) > 0 {
		// Move has refused what cannot be listed.
		_ = g.walk(from, func(rel string, st *confine.Stat) error {
			if pattern = cmp.Or(g.Asks(rel, st.Mode.IsDir()), g.Asks(to+rel[len(from):], st.Mode.IsDir())); pattern != "" {
				return fs.SkipAll
			}
			return nil
		})
	}
	return pattern
}

// AsksToWrite reports whether size more bytes need approval.
func (g *Grant) AsksToWrite(size int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.config.AskAtLimit && g.config.MaxWrite != nil && size > *g.config.MaxWrite-g.ledger.written
}

// AsksToDelete reports whether removing a file needs approval.
func (g *Grant) AsksToDelete(st *confine.Stat) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.config.AskAtLimit && g.config.MaxDeletes != nil && st.Mode != 0 && !g.ledger.made[st.Key] && g.ledger.deleted >= *g.config.MaxDeletes
}
