// Package bundle carries a lease's changes, from each checkpoint to the next, in one ZIP file.
//
// The entry "awcp-bundle" holds the format's version in decimal, and is the one
// thing that every version must keep. "content/SHA256" holds the content of
// files as some step left them. "manifest" holds the steps in CBOR, and is not
// compressed. Names in it are bytes, and need not be text.
package bundle

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/zipfile"
)

const (
	version = 1

	versionName  = "awcp-bundle"
	manifestName = "manifest"

	// maxSize bounds a bundle's content, and what one replay writes.
	maxSize = 1 << 40
	// maxChanges bounds the changes of all steps. These are held in memory, as are the manifest and the ZIP's index.
	maxChanges  = 2 << 20
	maxManifest = 512 << 20
	maxIndex    = 256 << 20

	maxPath = 4095
)

type sum = [sha256.Size]byte

func contentName(s sum) string { return fmt.Sprintf("content/%x", s) }

type step struct {
	_          struct{} `cbor:",toarray"`
	Checkpoint string
	Changes    []change
}

type change struct {
	_              struct{} `cbor:",toarray"`
	Resource, Path string
	Before, After  *file
}

// A file is one version of a file of any type.
type file struct {
	_      struct{}    `cbor:",toarray"`
	Mode   fs.FileMode // type and permissions
	Size   int64       // of a regular file
	Sum    sum         // of a regular file
	Target string      // of a symlink
	// Only an After has these. Identities are numbered afresh for each bundle.
	Mtime    int64
	Identity uint64
}

func (f *file) isDir() bool { return f != nil && f.Mode.IsDir() }

// same reports whether two files, which may be nil, have the same type and content.
func same(a, b *file) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Mode.Type() == b.Mode.Type() && a.Size == b.Size && a.Sum == b.Sum && a.Target == b.Target
}

// check holds a change to what may be replayed. The writer asks too, so that no bundle is made in vain.
func (c change) check() error {
	switch {
	case !plain(c.Resource) || strings.Contains(c.Resource, "/"):
		return fmt.Errorf("%.300q is no name for a resource", c.Resource)
	case c.Path == "." && (!c.Before.isDir() || !c.After.isDir()):
		return fmt.Errorf("the resource %q is not a directory throughout", c.Resource)
	case c.Path != "." && !plain(c.Path):
		return fmt.Errorf("the name %.300q is not a plain path inside the tree", c.Path)
	case c.Before != nil && c.Before.Identity != 0:
		return fmt.Errorf("%q has an identity before its change", c.Path)
	case c.After != nil && !c.After.makeable():
		return fmt.Errorf("%q is a device, or some other file that cannot be made", c.Path)
	}
	return nil
}

func plain(path string) bool { return len(path) <= maxPath && zipfile.Plain(path) }

func (f *file) makeable() bool {
	switch f.Mode.Type() {
	case 0:
		return f.Size >= 0 && f.Size <= maxSize && f.Target == ""
	case fs.ModeSymlink:
		return f.Target != "" && len(f.Target) <= maxPath && !strings.Contains(f.Target, "\x00") && same(f, &file{Mode: f.Mode, Target: f.Target})
	case fs.ModeDir, fs.ModeNamedPipe, fs.ModeSocket:
		return same(f, &file{Mode: f.Mode})
	}
	return false
}
