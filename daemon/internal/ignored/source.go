package ignored

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
)

// maxRead bounds an index or a file of rules, which a task may have made.
const maxRead = 128 << 20

// A source has the files on either side of a task's changes. What the task left alone is as it is on disk now. Its paths are absolute.
type source struct {
	dir     string
	changes map[string]changeset.Change
	// These two remember answers, by directory.
	replaced  map[string]bool
	workTrees map[string]string
}

// A side picks one of a change's two versions.
type side func(changeset.Change) *changeset.File

func before(c changeset.Change) *changeset.File { return c.Before }
func after(c changeset.Change) *changeset.File  { return c.After }

func newSource(dir string, changes []changeset.Change) *source {
	s := &source{dir, map[string]changeset.Change{}, map[string]bool{dir: false, "/": false}, map[string]string{}}
	for _, c := range changes {
		s.changes[s.path(c)] = c
	}
	return s
}

func (s *source) path(c changeset.Change) string { return filepath.Join(s.dir, c.Path) }

// isReplaced reports whether the task has made, moved or removed a directory, or one above it. The disk then says nothing of what was there.
func (s *source) isReplaced(dir string) bool {
	replaced, known := s.replaced[dir]
	if !known {
		c, changed := s.changes[dir]
		stayed := c.Before.IsDir() && c.After.IsDir() && c.Before.Identity == c.After.Identity
		replaced = (changed && !stayed) || s.isReplaced(filepath.Dir(dir))
		s.replaced[dir] = replaced
	}
	return replaced
}

// workTreeOf returns the top of the work tree that a directory was in before the task, or nothing.
func (s *source) workTreeOf(dir string) string {
	top, known := s.workTrees[dir]
	if known {
		return top
	}
	mark := filepath.Join(dir, ".git")
	if c, changed := s.changes[mark]; c.Before != nil || (!changed && !s.isReplaced(dir) && paths.Exists(mark)) {
		top = dir
	} else if dir != "/" {
		top = s.workTreeOf(filepath.Dir(dir))
	}
	s.workTrees[dir] = top
	return top
}

// gitDirsOf follows the files that lead from a submodule or a linked work tree to its repository.
func (s *source) gitDirsOf(top string) (gitDir, common string) {
	follow := func(pointer, prefix string) string {
		text, err := s.read(pointer, before)
		target := strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
		if err != nil || target == "" {
			return ""
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(pointer), target)
		}
		return paths.Resolve(target)
	}
	gitDir = cmp.Or(follow(filepath.Join(top, ".git"), "gitdir:"), filepath.Join(top, ".git"))
	return gitDir, cmp.Or(follow(filepath.Join(gitDir, "commondir"), ""), gitDir)
}

// open takes what is no regular file for absent. Git does not follow a symlink to rules either.
func (s *source) open(path string, on side) (io.ReadCloser, error) {
	c, changed := s.changes[path]
	if changed && on(c).Regular() {
		return on(c).Open()
	}
	if changed || s.isReplaced(filepath.Dir(path)) {
		return nil, fs.ErrNotExist
	}
	if info, err := os.Lstat(path); changeset.Gone(err) || (err == nil && !info.Mode().IsRegular()) {
		return nil, fs.ErrNotExist
	}
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

func (s *source) read(path string, on side) ([]byte, error) {
	file, err := s.open(path, on)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxRead))
	if len(content) == maxRead {
		return nil, syscall.EFBIG
	}
	return content, err
}

// onBothSides copies files to their places as they were before the task, and calls ask. If the task has changed any, it does so again for after.
func (s *source) onBothSides(places map[string]string, ask func() error) error {
	sides := []side{before}
	for path := range places {
		if _, changed := s.changes[path]; changed {
			sides = []side{before, after}
		}
	}
	for _, on := range sides {
		for path, place := range places {
			if err := s.copy(path, on, place); err != nil {
				return err
			}
		}
		if err := ask(); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) copy(path string, on side, to string) error {
	content, err := s.read(path, on)
	if errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(to)
	} else if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o600)
}
