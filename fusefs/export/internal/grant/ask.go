package grant

import (
	"cmp"
	"io/fs"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/rules"
)

// AsksAtAll reports whether any mutation could need the owner's approval.
func (g *Grant) AsksAtAll() bool { return len(g.ask) > 0 || g.config.AskAtLimit }

// Asks returns the patterns by which a change needs approval.
func (g *Grant) Asks() rules.Patterns { return g.ask }

// AsksOfMove returns one of ask, if any, that covers a file or something below it, where they are or where they would go.
func (g *Grant) AsksOfMove(ask rules.Patterns, from, to string) (pattern string) {
	// Move has refused what cannot be listed.
	_ = g.walk(from, func(rel string, st *confine.Stat) error {
		if pattern = cmp.Or(ask.Which(rel, st.Mode.IsDir()), ask.Which(to+rel[len(from):], st.Mode.IsDir())); pattern != "" {
			return fs.SkipAll
		}
		return nil
	})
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
