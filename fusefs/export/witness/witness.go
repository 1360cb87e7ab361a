// Package witness is what an export tells a journal of each change to a lent directory.
package witness

import (
	"io/fs"
	"os"
)

// A Journal keeps the history of one lent directory. No two of its methods
// but Sync are called at once, and none may call the export.
type Journal interface {
	// Record saves what m would destroy and then calls perform, or else returns why it cannot.
	// perform returns the state that it left, also when it fails.
	Record(m *Mutation, perform func() (State, error)) error
	// Opened is told of a file that may be changed later, when the path no longer leads to it.
	Opened(Sight) error
	// Refused is told of a mutation that the grants do not allow.
	Refused(op Op, path string, cause error)
	// Saw is told of a name that someone has changed, perhaps through an export. It calls look between two mutations.
	Saw(look func() (Sight, bool))
	// Keeps reports whether the journal has given the file a name of its own, through Mutation.Link.
	Keeps(Key) bool
	// Sync makes all that has been recorded durable.
	Sync() error
}

// An Op is a kind of mutation. Journals store these words.
type Op string

// The ops, with what each does to its Subject.
const (
	Create   Op = "create"
	Link     Op = "link" // gives it the further name Target
	Remove   Op = "remove"
	Rename   Op = "rename"   // moves it to Target, and removes what was there
	Exchange Op = "exchange" // swaps it with Target
	Write    Op = "write"    // replaces Size bytes at Offset
	Truncate Op = "truncate" // makes it Offset bytes long, and may set attributes
	Allocate Op = "allocate" // may lengthen it, and zeroes Size bytes at Offset
	SetAttr  Op = "setattr"
)

// A Key identifies a file on disk, under any name.
type Key struct{ Inode, Generation uint64 }

// A File describes one. The zero File is none.
type File struct {
	Key  Key
	Mode fs.FileMode
	// Links counts its names, but not those that the export or the journal has given it.
	Links        uint32
	UID, GID     uint32
	Size         int64
	Mtime, Ctime int64  // in nanoseconds
	Target       string // of a symlink
}

// Exists reports whether f describes a file.
func (f File) Exists() bool { return f.Key != Key{} }

// A Sight is what a path holds. Paths are "." or names joined by slashes.
type Sight struct {
	// Path is empty for a file that is open, and no longer has the name it was opened by.
	Path string
	File File
}

// A State is all that a mutation can change.
type State struct {
	Subject, Target Sight
	// Dirs are the directories whose entries it changes.
	Dirs []Sight
}

// A Mutation is one change that is about to be made.
type Mutation struct {
	Op           Op
	Before       State
	Offset, Size int64
	// Data is what a Write writes, unless part of it may be there already.
	Data []byte

	// Open and Link reach the file that it would destroy or change: the Target of a Rename, or else the Subject.
	Open func() (*os.File, error)
	// Link gives that file a further name, outside the lent directory.
	Link func(path string) error
}
