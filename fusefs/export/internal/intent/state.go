package intent

import "github.com/awcp-mount/awcp-mount/fusefs/internal/wire"

// maxFailures is far above the number of awaited ops that a mount has in flight.
const maxFailures = 1024

// An Intent is written before an op touches the disk. It holds what recovery
// needs to tell whether the op happened.
type Intent struct {
	Seq  uint64      `cbor:"1,keyasint,omitempty"`
	Kind wire.OpKind `cbor:"2,keyasint"`
	At   wire.Time   `cbor:"3,keyasint"`
	// Key is the file that the op moves or links, or that already has the name it makes.
	Key wire.ID `cbor:"4,keyasint,omitzero"`
	// Size is the file's size before an append.
	Size int64 `cbor:"5,keyasint,omitempty"`
}

// An Outcome is written after an op, before the mount hears of it.
type Outcome struct {
	Seq   uint64     `cbor:"1,keyasint,omitempty"`
	Errno wire.Errno `cbor:"2,keyasint,omitempty"`
}

// A Halt tells a mount to rescue its ops from Seq on, and to leave Epoch.
type Halt struct {
	Seq   uint64     `cbor:"1,keyasint"`
	Epoch uint32     `cbor:"2,keyasint"`
	Errno wire.Errno `cbor:"3,keyasint"`
}

// An Alias says which file on disk has an ID that a mount made. A zero Key retires the ID.
type Alias struct {
	ID  wire.ID `cbor:"1,keyasint"`
	Key wire.ID `cbor:"2,keyasint,omitzero"`
}

// A Record changes the state of one session. Each part is optional.
type Record struct {
	Session wire.SessionID `cbor:"1,keyasint"`
	Intent  *Intent        `cbor:"2,keyasint,omitempty"`
	Outcome *Outcome       `cbor:"3,keyasint,omitempty"`
	Halt    *Halt          `cbor:"4,keyasint,omitempty"`
	Alias   *Alias         `cbor:"5,keyasint,omitempty"`
	Durable uint64         `cbor:"6,keyasint,omitempty"`
	// Rebooted marks a session whose last records may have been lost. A Halt clears it.
	Rebooted bool `cbor:"7,keyasint,omitempty"`
	Ended    bool `cbor:"8,keyasint,omitempty"`
}

// State is what the records of one session add up to.
type State struct {
	Applied  uint64
	Durable  uint64
	Doubt    *Intent // logged, with no outcome
	Halt     *Halt
	Rebooted bool
	Failures []Outcome // the latest, for a mount that missed the acknowledgement

	keys map[wire.ID]wire.ID // by ID
	ids  map[wire.ID]wire.ID // by key
}

func newState() *State {
	return &State{keys: map[wire.ID]wire.ID{}, ids: map[wire.ID]wire.ID{}}
}

// IDOf returns the ID under which this session knows the file with that key.
func (s *State) IDOf(key wire.ID) wire.ID {
	if id, ok := s.ids[key]; ok {
		return id
	}
	return key
}

// Made reports whether the session has made a file with that ID, and not released it.
func (s *State) Made(id wire.ID) bool { return s.keys[id] != wire.ID{} }

func (s *State) add(r *Record) {
	if r.Intent != nil {
		s.Doubt = r.Intent
	}
	if r.Outcome != nil {
		s.Applied, s.Doubt = r.Outcome.Seq, nil
		if r.Outcome.Errno != "" {
			s.Failures = append(s.Failures[max(0, len(s.Failures)+1-maxFailures):], *r.Outcome)
		}
	}
	if r.Halt != nil {
		s.Halt, s.Doubt, s.Rebooted = r.Halt, nil, false
	}
	if r.Alias != nil {
		s.alias(*r.Alias)
	}
	s.Durable = max(s.Durable, r.Durable)
	s.Rebooted = s.Rebooted || r.Rebooted
}

func (s *State) alias(a Alias) {
	delete(s.ids, s.keys[a.ID])
	delete(s.keys, a.ID)
	if a.Key != (wire.ID{}) {
		delete(s.keys, s.ids[a.Key])
		s.keys[a.ID], s.ids[a.Key] = a.Key, a.ID
	}
}

// records returns the fewest records that add up to s.
func (s *State) records(session wire.SessionID) []Record {
	var all []Record
	for _, failure := range s.Failures {
		all = append(all, Record{Session: session, Outcome: &failure})
	}
	for id, key := range s.keys {
		all = append(all, Record{Session: session, Alias: &Alias{ID: id, Key: key}})
	}
	return append(all,
		Record{Session: session, Outcome: &Outcome{Seq: s.Applied}, Halt: s.Halt, Durable: s.Durable},
		Record{Session: session, Intent: s.Doubt, Rebooted: s.Rebooted})
}
