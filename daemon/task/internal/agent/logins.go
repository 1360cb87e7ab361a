package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
)

const (
	maxLogin = 1 << 20
	// Other sessions need a refreshed token long before a task ends.
	returnEvery = time.Second
)

// A login is a file of the user's, of which a task has a copy.
type login struct {
	name, original string
	// known is what both last held.
	known []byte
}

// ReturnLogins carries a task's changes to its logins back to the user's files, until
// stop is called. Call it before the task starts, which could move its folder.
func (f *Furnished) ReturnLogins() (stop func(), err error) {
	if len(f.logins) == 0 {
		return func() {}, nil
	}
	dir, err := os.OpenRoot(f.dir)
	if err != nil {
		return nil, err
	}
	var carrier sync.WaitGroup
	stopped := make(chan struct{})
	carrier.Go(func() {
		defer dir.Close()
		for last := false; !last; {
			select {
			case <-time.After(returnEvery):
			case <-stopped:
				last = true
			}
			for _, l := range f.logins {
				if err := l.carry(dir); err != nil && last {
					slog.Warn("an agent's new login could not be saved; log in again", "file", l.original, "error", err)
				}
			}
		}
	})
	return func() {
		close(stopped)
		carrier.Wait()
	}, nil
}

// carry passes over a copy that is half written, and an original that someone else has changed.
func (l *login) carry(dir *os.Root) error {
	fresh := readLogin(dir, l.name)
	if bytes.Equal(fresh, l.known) || !json.Valid(fresh) {
		return nil
	}
	current, err := os.ReadFile(l.original)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !bytes.Equal(current, l.known) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(l.original), 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(l.original, fresh, 0o600, renameio.WithTempDir(filepath.Dir(l.original))); err != nil {
		return err
	}
	l.known = fresh
	return nil
}

// readLogin follows no link out of dir and waits for no pipe, since the task decides what is there.
func readLogin(dir *os.Root, name string) []byte {
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxLogin))
	return content
}
