// Package wire is the vocabulary that the mount and the export share.
//
// A mount holds four kinds of stream to the export of its resource:
//
//	changes  Requests go up. Facts come down, in the order the export saw them.
//	ops      Numbered mutations, in frames dealt round-robin over the data lanes.
//	bulk     Ranges of files, many to a frame, compressed.
//	sftp     Plain SFTP, which reads large files by a path that holds their ID.
//
// Listings, changes and acknowledgements share the one ordered stream. So when
// a fact arrives, the mount knows exactly which of its mutations it includes.
package wire

import (
	"fmt"
	"math"
	"strings"
	"syscall"
	"time"
)

// Limits on names, the same on Linux and macOS.
const (
	MaxName   = 255
	MaxTarget = 4095
)

// An ID names a file for as long as it exists, under any name and across restarts.
type ID struct {
	_   struct{} `cbor:",toarray"`
	Ino uint64   // the inode number that the mount shows
	Gen uint64   // tells apart files that had the same inode number; zero if the lease made the ID
}

// MadeInodes is where the inode numbers of files made in a mount begin.
const MadeInodes = 1 << 62

// RootID names the lent directory. An export that meets its inode number has
// met one of our mounts, and keeps out.
var RootID = ID{Ino: MadeInodes | 0x61776370<<24}

// Made reports whether the mount, not the source, chose the ID.
func (id ID) Made() bool { return id.Gen == 0 && id.Ino >= MadeInodes }

// idPrefix holds a NUL, which no real name can.
const idPrefix = "/\x00id/"

// Path returns the reserved SFTP path that opens the file.
func (id ID) Path() string { return fmt.Sprintf("%s%x-%x", idPrefix, id.Ino, id.Gen) }

// ParseIDPath reverses Path.
func ParseIDPath(path string) (id ID, ok bool) {
	_, err := fmt.Sscanf(path, idPrefix+"%x-%x", &id.Ino, &id.Gen)
	return id, err == nil
}

// A Version changes whenever anyone but this mount changes a file.
type Version uint64

// The export's own versions are greater than these.
const (
	NoVersion   Version = 0 // matches nothing
	MadeVersion Version = 1 // of a file that only the mount that made it has touched
)

// A Ref is a file as the mount last knew it.
type Ref struct {
	_       struct{} `cbor:",toarray"`
	ID      ID
	Version Version
}

// A Time counts nanoseconds since 1970.
type Time int64

// Now returns the current time.
func Now() Time { return Time(time.Now().UnixNano()) }

// TimeOf converts a timespec, clamping what lies outside the years 1678 to 2262.
func TimeOf(sec, nsec int64) Time {
	const limit = math.MaxInt64/int64(time.Second) - 1
	return Time(max(-limit, min(limit, sec))*int64(time.Second) + nsec)
}

// Std converts to the standard library's type.
func (t Time) Std() time.Time { return time.Unix(0, int64(t)) }

// A Mode holds st_mode's type and permission bits, which Linux and macOS number alike.
type Mode uint32

// File types and permission masks.
const (
	Regular   Mode = syscall.S_IFREG
	Directory Mode = syscall.S_IFDIR
	Symlink   Mode = syscall.S_IFLNK
	FIFO      Mode = syscall.S_IFIFO
	Socket    Mode = syscall.S_IFSOCK

	SetID Mode = syscall.S_ISUID | syscall.S_ISGID
)

// Type returns the file type alone.
func (m Mode) Type() Mode { return m & syscall.S_IFMT }

// Perm returns the permission, set-id and sticky bits.
func (m Mode) Perm() Mode { return m & 0o7777 }

// IsDir reports whether m is a directory's.
func (m Mode) IsDir() bool { return m.Type() == Directory }

// Attr describes a file at the source.
type Attr struct {
	_         struct{} `cbor:",toarray"`
	ID        ID
	Version   Version
	Mode      Mode
	Nlink     uint32
	Size      int64
	Blocks    int64
	Atime     Time
	Mtime     Time
	Ctime     Time
	Foreign   bool   // the delegator's user does not own it
	Volume    uint32 // differs where a rename would cross filesystems
	Target    string // of a symlink
	Protected bool
}

// Space describes the source's filesystem.
type Space struct {
	_                       struct{} `cbor:",toarray"`
	BlockSize               uint32
	Blocks, Free, Available uint64
	Files, FreeFiles        uint64
}

// CheckName returns nil if name can be one directory entry.
func CheckName(name string) error {
	switch {
	case len(name) > MaxName:
		return syscall.ENAMETOOLONG
	case name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00"):
		return syscall.EINVAL
	}
	return nil
}
