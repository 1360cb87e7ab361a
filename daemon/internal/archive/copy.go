package archive

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/zipfile"
)

// copyStep is how much the kernel copies between two looks at the context.
const copyStep = 64 << 20

type copier struct {
	root     *os.Root
	copied   Manifest
	progress io.Writer
}

// Copy makes dir, with a durable copy of each resource in it, and describes what
// that holds. It carries what Pack does. progress is written each byte of content.
func Copy(ctx context.Context, dir string, resources map[string]Tree, progress io.Writer) (Manifest, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	c := &copier{root, Manifest{}, progress}
	for resource, tree := range resources {
		if err := Walk(tree, ".", func(rel string, info fs.FileInfo) error {
			return cmp.Or(context.Cause(ctx), c.add(ctx, path.Join(resource, rel), tree, rel, entryOf(info)))
		}); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(c.copied))) {
		if err := cmp.Or(context.Cause(ctx), c.settle(name)); err != nil {
			return nil, err
		}
	}
	// What a power cut took from the copy would pass for the task's doing.
	return c.copied, syncFilesystem(dir)
}

func (c *copier) add(ctx context.Context, name string, tree Tree, rel string, entry *Entry) (err error) {
	var target string
	switch {
	case !entry.carried():
		return nil
	case entry.Mode.IsRegular():
		entry, err = c.addFile(ctx, name, tree, rel)
	case entry.isLink():
		if target, err = tree.Readlink(rel); err == nil {
			err = cmp.Or(c.root.Symlink(target, name), entry.digest(io.Discard, strings.NewReader(target)))
		}
	default:
		entry.Sum, err = emptyDirectory.Sum, c.root.Mkdir(name, 0o700)
	}
	if err == nil {
		c.copied[name] = entry
	}
	return err
}

// addFile takes the sum from the copy, since the owner may be writing to the original.
func (c *copier) addFile(ctx context.Context, name string, tree Tree, rel string) (*Entry, error) {
	in, err := tree.Open(rel)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	out, err := c.root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	// Between two bare files this is copy_file_range, which clones where it can.
	for err == nil {
		_, err = io.CopyN(out, in, copyStep)
		err = cmp.Or(err, context.Cause(ctx))
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	info, err := in.Stat()
	if err != nil {
		return nil, err
	}
	entry := entryOf(info)
	if _, err := out.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return entry, cmp.Or(entry.digest(c.progress, zipfile.Interruptible(ctx, out)), out.Close())
}

// settle notes the mode and time that the copy took, which its filesystem may have rounded.
func (c *copier) settle(name string) error {
	entry := c.copied[name]
	if err := settle(c.root, name, entry); err != nil {
		return err
	}
	info, err := c.root.Lstat(name)
	if err == nil {
		took := entryOf(info)
		entry.Mode, entry.Mtime = took.Mode, took.Mtime
	}
	return err
}
