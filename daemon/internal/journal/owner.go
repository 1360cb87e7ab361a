package journal

import (
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// The owner's edits of one file are noted this often at most.
const ownerPace = time.Second

// Saw implements witness.Journal.
func (r *recorder) Saw(seen witness.Entry) {
	if r.flushEnd() != nil || !r.hasRoom(1) || !r.history.isNews(r.root, seen) {
		return
	}
	n := r.history.lookup(r.root, seen.Path).Holder()
	if n != nil && n.key == seen.File.Key && n.last().found && time.Since(r.lastSeen[seen.Path]) < ownerPace {
		return
	}
	if len(r.lastSeen) > 1024 {
		clear(r.lastSeen)
	}
	r.lastSeen[seen.Path] = time.Now()
	_ = r.learn(found(r.root, seen, protocol.ActorOwner)) // the next mutation there, or an undo, finds it again
}

// isNews reports whether an entry is of something that the owner has done during the lease, and that is not on record.
func (h *history) isNews(root Root, seen witness.Entry) bool {
	n, file := h.keys[rootedKey{root, seen.File.Key}], seen.File
	switch {
	case h.knows(root, seen):
		return false
	case !file.Exists():
		return true
	case file.Mode.IsDir():
		return !h.lookup(root, seen.Path).Holder().IsDir()
	}
	// Another name of a file changes with it.
	return file.Ctime >= h.began && (n == nil || n.links == 1 && file.Links == 1 && len(n.names) > 0 || !n.last().file.Alike(file))
}

// found returns the record of what a path holds. actor is empty if it only fills a gap in what is known.
func found(root Root, seen witness.Entry, actor protocol.Actor) *record {
	return &record{Kind: kindFound, Actor: actor, Root: root, Subject: newEntry(seen.Path, 0, seen.File)}
}
