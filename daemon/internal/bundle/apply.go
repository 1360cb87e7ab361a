package bundle

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
)

// draft makes every file of the result but the directories, durably and under
// other names. None is changed in place: the copy may lack hard links that the
// source had, or share its files with another tree.
func (r *replay) draft(ctx context.Context) error {
	tag, first := rand.Text(), map[file]string{}
	for i, it := range r.items {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if it.after == nil || it.after.isDir() {
			continue
		}
		home := it.parent
		for !home.stays() {
			home = home.parent
		}
		at := path.Join(home.path, fmt.Sprintf(".awcp-replay-%s-%d", tag, i))
		r.drafts[it] = at
		// With the content in the key, a false Identity cannot put one file's in another's place.
		key := *it.after
		key.Mode, key.Mtime = key.Mode.Type(), 0
		var err error
		if other := first[key]; other != "" && key.Identity != 0 {
			err = r.dir.Link(other, at)
		} else if first[key], err = at, r.make(ctx, at, it.after); err == nil {
			err = r.settle(at, it.after)
		}
		if err != nil {
			return fmt.Errorf("cannot write %q: %w", it.path, err)
		}
	}
	return r.dir.Sync()
}

func (r *replay) make(ctx context.Context, at string, f *file) error {
	switch {
	case f.regular():
		return r.bundle.extract(ctx, f, func(content io.Reader) error { return r.dir.Create(at, content) })
	case f.Mode.Type() == fs.ModeSymlink:
		return r.dir.Symlink(f.Target, at)
	}
	return r.dir.Mknod(at, f.Mode)
}

// replaced reports whether one rename does all that is needed.
func (it *item) replaced() bool {
	return it.before != nil && it.after != nil && !it.before.isDir() && !it.after.isDir()
}

func (r *replay) remove() error {
	for _, it := range slices.Backward(r.items) {
		if it.before == nil || it.stays() || it.replaced() {
			continue
		}
		if err := r.dir.Remove(it.path); err != nil {
			return err
		}
		delete(r.folders, it)
	}
	return nil
}

func (r *replay) install() (err error) {
	for _, it := range r.items {
		switch {
		case it.after == nil || it.stays():
		case it.after.isDir():
			err = r.dir.Mkdir(it.path, 0o700)
		default:
			err = r.dir.Rename(r.drafts[it], it.path, it.replaced())
		}
		if err != nil {
			return err
		}
		if delete(r.drafts, it); it.after.isDir() && !it.onTheWay {
			r.folders[it] = it.after
		}
	}
	return nil
}

func (r *replay) discardDrafts() (err error) {
	for _, draft := range r.drafts {
		if failure := r.dir.Remove(draft); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
