// Package archive carries a lease's resources as a ZIP file, and reads a task's result as changes.
//
// Names are "RESOURCE/PATH". A result that holds only what changed has the
// entry ".awcp/deleted", with the names that are gone, each ended by a NUL. A
// result without it is the whole tree, as the reference sends it. Each entry's
// mtime is also in a private extra field, to the nanosecond.
package archive

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/renameio/v2"
)

const (
	deletedName = ".awcp/deleted"
	mtimeField  = 0x6177

	manifestVersion = 1
)

// An Entry describes a regular file, a directory or a symlink.
type Entry struct {
	_     struct{}    `cbor:",toarray"`
	Mode  fs.FileMode // type and permissions
	Size  int64
	Mtime int64             // in nanoseconds
	Sum   [sha256.Size]byte // of the content or the target
}

// same reports whether two entries, which may be nil, have the same type and content.
func same(a, b *Entry) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Mode.Type() == b.Mode.Type() && a.Sum == b.Sum
}

func entryOf(info fs.FileInfo) *Entry {
	return &Entry{Mode: info.Mode() & (fs.ModeType | fs.ModePerm), Mtime: info.ModTime().UnixNano()}
}

func (e *Entry) isLink() bool { return e.Mode.Type() == fs.ModeSymlink }

// carried reports whether an archive can hold such a file.
func (e *Entry) carried() bool {
	return e.Mode.IsRegular() || e.Mode.Type() == fs.ModeDir || e.isLink()
}

// digest copies content to w, and notes its size and sum.
func (e *Entry) digest(w io.Writer, content io.Reader) (err error) {
	hash := sha256.New()
	e.Size, err = io.Copy(io.MultiWriter(w, hash), content)
	hash.Sum(e.Sum[:0])
	return err
}

// A Manifest describes a tree, by name.
type Manifest map[string]*Entry

// Size returns the bytes of all content.
func (m Manifest) Size() (size int64) {
	for _, entry := range m {
		size += entry.Size
	}
	return size
}

// stored is a manifest's file, in CBOR. Names are bytes, and need not be text.
type stored struct {
	Version int
	Entries Manifest
}

// Save stores the manifest durably.
func (m Manifest) Save(path string) error {
	encoding, _ := cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	content, err := encoding.Marshal(stored{manifestVersion, m})
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// LoadManifest reverses Save.
func LoadManifest(path string) (Manifest, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoding, _ := cbor.DecOptions{
		ByteStringToString: cbor.ByteStringToStringAllowed, FieldNameByteString: cbor.FieldNameByteStringAllowed, MaxMapPairs: math.MaxInt32,
	}.DecMode()
	var file stored
	if err := decoding.Unmarshal(content, &file); err != nil || file.Version != manifestVersion {
		return nil, fmt.Errorf("%s is damaged, or from a later version of awcp-mount", path)
	}
	return file.Entries, nil
}
