package fork

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
)

const (
	// copyStep is how much the kernel copies between two looks at the context.
	copyStep = 64 << 20
	// Up to syncSingly files are synced one by one. Beyond that one call for the whole filesystem is quicker.
	syncSingly = 32
)

// copyContent makes the file at path hold what from does, holes included, with the size and mtime of like.
func copyContent(ctx context.Context, from *os.File, like attributes, path string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	to := os.NewFile(uintptr(fd), path)
	var start, end int64
	for err == nil && end < like.Size {
		if start, end = nextData(from, end, like); start == end {
			break
		}
		err = cmp.Or(context.Cause(ctx), copyRange(to, from, start, end))
	}
	if err == nil && start > 0 || errors.Is(err, io.EOF) { // it ends in a hole, or the owner has just shortened it
		err = to.Truncate(like.Size)
	}
	return cmp.Or(err, to.Close(), os.Chtimes(path, time.Time{}, like.Mtime.Std()))
}

// nextData returns the next range to copy, which is empty if only a hole is left.
func nextData(file *os.File, offset int64, like attributes) (start, end int64) {
	start, end = offset, like.Size
	if like.Blocks*512 < like.Size {
		data, err := file.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return end, end
		}
		if hole, holeErr := file.Seek(data, unix.SEEK_HOLE); err == nil && holeErr == nil {
			start, end = min(data, end), min(hole, end)
		}
	}
	return start, min(end, start+copyStep)
}

// copyRange is copy_file_range on Linux, which clones where the disk can.
func copyRange(to, from *os.File, start, end int64) error {
	for _, file := range []*os.File{to, from} {
		if _, err := file.Seek(start, io.SeekStart); err != nil {
			return err
		}
	}
	_, err := io.CopyN(to, from, end-start)
	return err
}

// syncAll makes files and directories durable, side by side. The first is a directory.
func syncAll(paths ...string) error {
	if len(paths) > syncSingly {
		root, err := confine.Open(paths[0])
		if err != nil {
			return err
		}
		defer root.Close()
		return root.Sync(nil)
	}
	var syncs errgroup.Group
	for _, path := range paths {
		syncs.Go(func() error {
			file, err := os.Open(path)
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if err != nil {
				return err
			}
			return cmp.Or(file.Sync(), file.Close())
		})
	}
	return syncs.Wait()
}
