// Package cache keeps tasks' build caches from one lease to the next.
//
// Each project of each delegator has sets of caches, in folders named KEY-0, KEY-1 and
// so on. A task locks the first that is free: two overlays cannot share their upper folder.
package cache

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/taskdir"
)

const (
	usageFile = "usage.json"
	workDir   = ".work"
	version   = 1
)

// Usage describes a set of caches.
type Usage struct {
	// Source is the project's path, as its delegator gave it.
	Source   string    `json:"source"`
	Bytes    int64     `json:"bytes"`
	LastUsed time.Time `json:"lastUsed"`
}

type record struct {
	Version int `json:"version"`
	Usage
	// Took is how long the set took to measure, and Since how long tasks have used it since.
	Took  time.Duration `json:"tookNs"`
	Since time.Duration `json:"sinceNs"`
}

// A Set is locked until it is released.
type Set struct {
	lock    *os.File
	record  record
	claimed time.Time
}

// Claim returns a set for one task, from the folder dir.
func Claim(dir, key, source string) (*Set, error) {
	for n := 0; ; {
		path := filepath.Join(dir, fmt.Sprintf("%.16x-%d", sha256.Sum256([]byte(key)), n))
		if err := os.MkdirAll(path, 0o700); err != nil {
			return nil, err
		}
		switch s, err := lock(path); {
		case errors.Is(err, syscall.EWOULDBLOCK):
			n++
		case errors.Is(err, fs.ErrNotExist): // it was being removed
		case err != nil:
			return nil, err
		default:
			s.record.Source, s.record.LastUsed, s.claimed = source, time.Now(), time.Now()
			if err := cmp.Or(taskdir.Remove(s.path(workDir)), s.save()); err != nil {
				return nil, errors.Join(err, s.lock.Close())
			}
			return s, nil
		}
	}
}

func lock(path string) (*Set, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	held, heldErr := file.Stat()
	named, namedErr := os.Stat(path)
	if err = cmp.Or(err, heldErr, namedErr); err == nil && !os.SameFile(held, named) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Set{lock: file, record: read(path)}, nil
}

// read takes a set without a record for an empty one that was used long ago.
func read(path string) (r record) {
	text, _ := os.ReadFile(filepath.Join(path, usageFile))
	_ = json.Unmarshal(text, &r)
	return r
}

func (s *Set) path(names ...string) string {
	return filepath.Join(append([]string{s.lock.Name()}, names...)...)
}

func (s *Set) save() error {
	s.record.Version = version
	text, _ := json.Marshal(s.record)
	return os.WriteFile(s.path(usageFile), text, 0o600)
}

// Folder returns where one cache is kept, and a folder for an overlay's work that is yet to be made.
func (s *Set) Folder(name string) (dir, work string) { return s.path(name), s.path(workDir, name) }

// Release unlocks the set. It then removes those that were used longest ago, until the rest hold no more than limit.
func (s *Set) Release(limit int64) error {
	// Measuring takes no more than a twentieth of the tasks' time.
	const share, free = 20, 5 * time.Millisecond
	r := &s.record
	err := taskdir.Remove(s.path(workDir))
	if r.Since += time.Since(s.claimed); r.Took <= free+r.Since/share {
		began := time.Now()
		r.Bytes = measure(s.path())
		r.Took, r.Since = time.Since(began), 0
	}
	r.LastUsed = time.Now()
	err = errors.Join(err, s.save(), s.lock.Close())
	var kept int64
	_, removeErr := removeIf(filepath.Dir(s.path()), func(u Usage) bool {
		if kept+u.Bytes > limit {
			return true
		}
		kept += u.Bytes
		return false
	})
	return errors.Join(err, removeErr)
}

func measure(dir string) (bytes int64) {
	const blockSize = 512
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil {
			if bytes += info.Sys().(*syscall.Stat_t).Blocks * blockSize; info.IsDir() && info.Mode()&0o500 != 0o500 {
				_ = os.Chmod(path, info.Mode()|0o500) // a task cannot hide what it keeps
			}
		}
		return nil
	})
	return bytes
}

type listed struct {
	path string
	Usage
}

// list gives the latest first.
func list(dir string) (sets []listed) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		sets = append(sets, listed{path, read(path).Usage})
	}
	slices.SortFunc(sets, func(a, b listed) int { return b.LastUsed.Compare(a.LastUsed) })
	return sets
}

// List describes the sets in dir, the latest first.
func List(dir string) []Usage {
	usages := []Usage{}
	for _, set := range list(dir) {
		usages = append(usages, set.Usage)
	}
	return usages
}

// Clear removes the sets of a source, or all if that is empty. It returns those that are in use, and stay.
func Clear(dir, source string) (busy []Usage, err error) {
	return removeIf(dir, func(u Usage) bool { return source == "" || u.Source == source })
}

func removeIf(dir string, unwanted func(Usage) bool) (busy []Usage, err error) {
	for _, set := range list(dir) {
		if !unwanted(set.Usage) {
			continue
		}
		s, lockErr := lock(set.path)
		if errors.Is(lockErr, syscall.EWOULDBLOCK) {
			busy = append(busy, set.Usage)
		} else if lockErr == nil {
			// Half a cache can be worse than none, so it first loses its name.
			gone := fmt.Sprintf("%s.%d", set.path, time.Now().UnixNano())
			err = errors.Join(err, os.Rename(set.path, gone), taskdir.Remove(gone), s.lock.Close())
		}
	}
	return busy, err
}
