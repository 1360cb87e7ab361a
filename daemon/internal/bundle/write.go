package bundle

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/flate"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/zipfile"
)

var errTooLarge = errors.New("the work is more than a bundle holds; copy the tree itself")

type identity struct {
	resource string
	number   uint64
}

type edition struct {
	identity
	number int
}

type writer struct {
	zip        *zip.Writer
	identities map[identity]uint64
	sums       map[edition]sum
	stored     map[sum]bool
	size       int64 // of the content, with the entry being written
	changes    int
}

// Write streams the steps to w as a bundle. What it has written before an error is no bundle.
func Write(w io.Writer, steps []changeset.Step) error {
	b := &writer{zip: zip.NewWriter(w), identities: map[identity]uint64{}, sums: map[edition]sum{}, stored: map[sum]bool{}}
	b.limitRatio()
	if err := b.put(versionName, fmt.Appendln(nil, version)); err != nil {
		return err
	}
	manifest := make([]step, len(steps))
	for i, s := range steps {
		manifest[i].Checkpoint = s.Checkpoint
		for _, c := range s.Changes {
			recorded, err := b.record(c)
			if err != nil {
				return fmt.Errorf("cannot bundle %q of %q at checkpoint %q: %w", c.Path, c.Resource, s.Checkpoint, err)
			}
			manifest[i].Changes = append(manifest[i].Changes, recorded)
		}
	}
	encoding, _ := cbor.EncOptions{String: cbor.StringToByteString}.EncMode()
	encoded, err := encoding.Marshal(manifest)
	if err != nil {
		return err
	}
	if len(encoded) > maxManifest {
		return errTooLarge
	}
	if err := b.put(manifestName, encoded); err != nil {
		return err
	}
	return b.zip.Close()
}

func (b *writer) limitRatio() {
	zipfile.Deflate(b.zip, flate.DefaultCompression, func() bool { return b.size > zipfile.FreeGrowth })
}

func (b *writer) put(name string, content []byte) error {
	entry, err := b.zip.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
	if err == nil {
		_, err = entry.Write(content)
	}
	return err
}

func (b *writer) record(c changeset.Change) (recorded change, err error) {
	recorded = change{Resource: c.Resource, Path: c.Path}
	if b.changes++; b.changes > maxChanges {
		return recorded, errTooLarge
	}
	if recorded.Before, err = b.describe(c.Resource, c.Before); err != nil {
		return recorded, err
	}
	if recorded.After, err = b.describe(c.Resource, c.After); err != nil {
		return recorded, err
	}
	if err := recorded.check(); err != nil || c.After == nil {
		return recorded, err
	}
	id := identity{c.Resource, c.After.Identity}
	if id.number != 0 && b.identities[id] == 0 {
		b.identities[id] = uint64(len(b.identities) + 1)
	}
	recorded.After.Mtime, recorded.After.Identity = c.After.Mtime, b.identities[id]
	return recorded, b.store(c.After, recorded.After.Sum)
}

func (b *writer) describe(resource string, f *changeset.File) (described *file, err error) {
	switch {
	case f == nil:
		return nil, nil
	case f.Mode.Type() == fs.ModeSymlink:
		return &file{Mode: fs.ModeSymlink | fs.ModePerm, Target: f.Target}, nil
	case !f.Regular():
		return &file{Mode: f.Mode & (fs.ModeType | fs.ModePerm)}, nil
	}
	key := edition{identity{resource, f.Identity}, f.Edition}
	if _, known := b.sums[key]; !known || f.Identity == 0 {
		b.sums[key], err = copyContent(context.Background(), io.Discard, f)
	}
	return &file{Mode: f.Mode.Perm(), Size: f.Size, Sum: b.sums[key]}, err
}

// store reads a file for the second time, since only its sum tells whether it is needed.
func (b *writer) store(f *changeset.File, want sum) error {
	if !f.Regular() || b.stored[want] {
		return nil
	}
	if b.stored[want], b.size = true, b.size+f.Size; b.size > maxSize {
		return errTooLarge
	}
	entry, err := b.zip.Create(contentName(want))
	if err != nil {
		return err
	}
	got, err := copyContent(context.Background(), entry, f)
	if err == nil && got != want {
		return changeset.ErrUnavailable
	}
	return err
}

func copyContent(ctx context.Context, w io.Writer, f *changeset.File) (sum, error) {
	content, err := f.Open()
	if err != nil {
		return sum{}, err
	}
	defer content.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(hash, w), zipfile.Interruptible(ctx, content))
	if err == nil && size != f.Size {
		err = changeset.ErrUnavailable
	}
	return sum(hash.Sum(nil)), err
}
