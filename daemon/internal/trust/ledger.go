// Package trust keeps what owners have made of their leases, and scores peers by it.
//
// The ledger is a store of Events, which are only ever added. Scores are worked
// out from them on demand, so the formula is no part of the stored format.
package trust

import (
	"github.com/awcp-mount/awcp-mount/daemon/internal/store"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A Place is a path in a source directory.
type Place struct {
	Project string `json:"project"`
	Path    string `json:"path"`
}

// An Event is the owner's feedback on a lease, or the lease's ending, whose Action is protocol.ActionEnd.
type Event struct {
	protocol.Feedback
	Lease string `json:"lease"`
	Peer  string `json:"peer"`
	// Places are what was denied, discarded or undone, or else where there were conflicts or collisions.
	Places []Place `json:"places,omitempty"`
	// Share is the part of the task's work that was discarded or is undone. Once the lease has
	// ended, an undo tells of all that is undone by then, and so supersedes the one before.
	Share float64 `json:"share,omitempty"`
	// Withheld is set in an ending or an apply that leaves some of the work out of the source.
	Withheld bool `json:"withheld,omitempty"`

	// The rest are set in an ending. Changed are the projects that Changes were made in.
	Completed bool     `json:"completed,omitempty"`
	Changes   int      `json:"changes,omitempty"`
	Changed   []string `json:"changed,omitempty"`
}

// A Ledger is safe for concurrent use.
type Ledger struct {
	events *store.Store[Event]
}

// Open opens the ledger at path, or makes one.
func Open(path string) (*Ledger, error) {
	events, err := store.Open[Event](path)
	if err != nil {
		return nil, err
	}
	return &Ledger{events}, nil
}

// Close releases the file.
func (l *Ledger) Close() error { return l.events.Close() }

// Add returns once the event is on disk.
func (l *Ledger) Add(event Event) error { return l.events.Append(&event) }

// Trust returns the standing of every peer in every project, by project and then by peer.
func (l *Ledger) Trust() ([]protocol.Trust, error) {
	events, err := l.events.All()
	return assess(events), err
}
