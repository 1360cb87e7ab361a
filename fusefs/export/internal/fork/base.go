package fork

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A base is the directory that all forks of a project share. It holds a list
// for each fork, the latest list, and the content that those name.
const (
	latestName = "latest"
	listSuffix = ".list"
	contentDir = "content"
	// wasteName is there while the base may hold content that no list names.
	wasteName = "waste"

	filesPerShard = 512
)

// Dirs say where a fork is kept.
type Dirs struct {
	// Base is shared by the forks of one project. Name tells this one from the others there.
	Base, Name string
	// Layer is the fork's own.
	Layer string
}

func (d Dirs) listPath() string { return filepath.Join(d.Base, d.Name+listSuffix) }

func contentPath(base string, number uint32) string {
	return base + "/" + contentDir + "/" + strconv.Itoa(int(number/filesPerShard)) + "/" + strconv.Itoa(int(number))
}

// lockBase waits until nobody else is adding to a base or cleaning it. Closing the file unlocks it.
func lockBase(ctx context.Context, base string) (*os.File, error) {
	for {
		if err := os.MkdirAll(base, 0o700); err != nil {
			return nil, err
		}
		dir, err := os.Open(base)
		if err != nil {
			return nil, err
		}
		if err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			held, _ := dir.Stat()
			if now, err := os.Stat(base); err == nil && os.SameFile(held, now) { // it was not removed meanwhile
				return dir, nil
			}
		}
		if _ = dir.Close(); err != nil && !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, err
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func markWaste(base string) error { return os.WriteFile(filepath.Join(base, wasteName), nil, 0o600) }

// Remove deletes a fork. What it shared with others is left to Clean.
func Remove(dirs Dirs) error {
	if err := os.RemoveAll(dirs.Layer); err != nil {
		return err
	}
	if _, err := os.Lstat(dirs.listPath()); err != nil {
		return nil //nolint:nilerr // It was never made, or has been removed.
	}
	return errors.Join(os.Remove(dirs.listPath()), markWaste(dirs.Base))
}

// Clean removes from a base the content that no fork needs, and the base itself if none has been made of it since a time.
func Clean(ctx context.Context, base string, since time.Time) error {
	lock, err := lockBase(ctx, base)
	if err != nil {
		return err
	}
	defer lock.Close()
	names, err := lock.Readdirnames(0)
	if err != nil {
		return err
	}
	lists := []string{latestName}
	for _, name := range names {
		if strings.HasSuffix(name, listSuffix) {
			lists = append(lists, name)
		}
	}
	if latest, err := os.Stat(filepath.Join(base, latestName)); len(lists) == 1 && (err != nil || latest.ModTime().Before(since)) {
		return errors.Join(os.RemoveAll(filepath.Join(base, latestName)), os.RemoveAll(base))
	}
	if os.Remove(filepath.Join(base, wasteName)) != nil {
		return nil
	}
	return removeWaste(base, lists)
}

func removeWaste(base string, lists []string) error {
	needed := map[uint32]bool{}
	for _, name := range lists {
		l, err := openList(filepath.Join(base, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		for i := range l.rows() {
			if r := l.row(i); r.regular() {
				needed[r.ref] = true
			}
		}
		l.close()
	}
	return filepath.WalkDir(filepath.Join(base, contentDir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // A base of empty folders has no content.
		}
		if number, _ := strconv.Atoi(entry.Name()); !needed[uint32(number)] {
			return os.Remove(path)
		}
		return nil
	})
}
