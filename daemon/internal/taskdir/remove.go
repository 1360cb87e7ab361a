package taskdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Remove is os.RemoveAll that never enters a mount, which could be the
// owner's files. It descends only where rmdir says "not empty"; of a mountpoint
// rmdir says "busy".
func Remove(path string) error {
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
		err = errors.Join(err, Remove(filepath.Join(path, entry.Name())))
	}
	if err != nil {
		return err
	}
	return os.Remove(path)
}
