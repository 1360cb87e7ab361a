//go:build linux

package harness

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Put writes a file, and makes the directories above it.
func Put(t *testing.T, path, content string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(t, os.WriteFile(path, []byte(content), 0o644))
}

// Holds returns a check that a file has that content.
func Holds(path, want string) func() error {
	return func() error {
		got, err := os.ReadFile(path)
		if err == nil && string(got) != want {
			err = fmt.Errorf("%s holds %.200q, want %.200q", path, got, want)
		}
		return err
	}
}

// Exists returns a check that a name is there.
func Exists(path string) func() error {
	return func() error {
		_, err := os.Lstat(path)
		return err
	}
}

// Absent returns a check that a name is not there.
func Absent(path string) func() error {
	return func() error {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s should be absent, but lstat gives: %w", path, err)
		}
		return nil
	}
}

// DescribeTree gives each path's type, permissions, links, size and content.
func DescribeTree(root string) (map[string]string, error) {
	tree := map[string]string{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		description := info.Mode().String()
		switch {
		case info.Mode().IsRegular():
			var content []byte
			content, err = os.ReadFile(path)
			description += fmt.Sprintf(" %d links, %d bytes, %.8x", info.Sys().(*syscall.Stat_t).Nlink, info.Size(), sha256.Sum256(content))
		case info.Mode().Type() == fs.ModeSymlink:
			var target string
			target, err = os.Readlink(path)
			description += " -> " + target
		}
		tree[path[len(root)+1:]] = description
		return err
	})
	return tree, err
}

// SameTrees compares all that DescribeTree gives.
func SameTrees(want, got string) error {
	wanted, err := DescribeTree(want)
	if err != nil {
		return err
	}
	found, err := DescribeTree(got)
	if err != nil {
		return err
	}
	if diff := cmp.Diff(wanted, found); diff != "" {
		return fmt.Errorf("-%s +%s:\n%.4000s", want, got, diff)
	}
	return nil
}

// ListTree is a script that prints each path's mode, time, target and checksum.
const ListTree = `find . -mindepth 1 -printf '%p %M %T@ %l\n' | sort; find . -type f -exec cksum {} + | sort`

// OpenFile opens for reading and writing until the test ends.
func OpenFile(t *testing.T, path string) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	Must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

// WantErrno ends the test unless err is that one.
func WantErrno(t *testing.T, err error, want syscall.Errno) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}
