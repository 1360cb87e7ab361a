package wire

import "math"

// EndOfFile is the End of a lock that covers whatever the file grows to.
const EndOfFile = math.MaxInt64

// A LockKind says what a Lock asks for.
type LockKind uint8

// The kinds of lock.
const (
	Unlocked LockKind = iota
	Shared
	Sole
)

// A Holder is who has a lock: a process for fcntl, an open file for flock.
type Holder struct {
	_     struct{} `cbor:",toarray"`
	Owner uint64
	Flock bool
}

// A Lock is a request for a range of a file, or the lock that stands in the way of one.
type Lock struct {
	_      struct{} `cbor:",toarray"`
	Holder Holder
	Kind   LockKind
	// Start and End are both included.
	Start, End int64
}

// Valid reports whether the kind is known and the range is one.
func (l *Lock) Valid() bool { return l.Kind <= Sole && 0 <= l.Start && l.Start <= l.End }

// ReleasesAll reports whether the holder has nothing left on the file afterwards.
func (l *Lock) ReleasesAll() bool { return l.Kind == Unlocked && l.Start == 0 && l.End == EndOfFile }
