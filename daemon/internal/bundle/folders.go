package bundle

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
)

// enter looks at a path. A directory is opened to its owner, until leave.
func (r *replay) enter(it *item) (witness.File, error) {
	found, err := r.dir.Look(it.path)
	if errors.Is(err, fs.ErrNotExist) {
		return witness.File{}, nil
	}
	if err != nil || !found.Mode.IsDir() {
		return found, err
	}
	if r.folders[it] == nil {
		r.folders[it] = &file{Mode: found.Mode, Mtime: found.Mtime}
	}
	if found.Mode&0o700 != 0o700 {
		err = unlessDenied(r.dir.Chmod(it.path, found.Mode|0o700))
	}
	return found, err
}

// leave gives each directory its mode and time, children first.
func (r *replay) leave() (err error) {
	for _, it := range slices.Backward(r.items) {
		if want := r.folders[it]; want != nil {
			failure := r.settle(it.path, want)
			if want != it.after {
				failure = unlessDenied(failure)
			}
			err = errors.Join(err, failure)
		}
	}
	return err
}

// settle sets whichever of a file's time and mode is not as wanted.
func (r *replay) settle(path string, want *file) error {
	now, err := r.dir.Look(path)
	if err == nil && now.Mtime != want.Mtime {
		err = r.dir.SetModTime(path, time.Unix(0, want.Mtime))
	}
	if err == nil && now.Mode.Perm() != want.Mode.Perm() && now.Mode.Type() != fs.ModeSymlink {
		err = r.dir.Chmod(path, want.Mode)
	}
	return err
}

// unlessDenied passes over what cannot be done to another user's directory.
func unlessDenied(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
