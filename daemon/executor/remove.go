package executor

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/awcp-mount/awcp-mount/fusefs"
)

// clear removes the job's folder.
func (j *job) clear() {
	if j.keep {
		return
	}
	var errs []error
	for _, resource := range j.record.Resources {
		errs = append(errs, fusefs.ClearStale(filepath.Join(j.root(), resource.Name)))
	}
	if err := errors.Join(append(errs, removeTree(j.root()))...); err != nil {
		slog.Warn("a task's folder could not be removed", "id", j.record.ID, "error", err)
	}
}

// removeTree is os.RemoveAll that never enters a mount, which could be the
// owner's files. It descends only where rmdir says "not empty"; of a mountpoint
// rmdir says "busy".
func removeTree(path string) error {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if !errors.Is(err, syscall.ENOTEMPTY) {
		return err
	}
	_ = os.Chmod(path, 0o700) // Go's module cache, for one, is read-only
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		err = errors.Join(err, removeTree(filepath.Join(path, entry.Name())))
	}
	if err != nil {
		return err
	}
	return os.Remove(path)
}
