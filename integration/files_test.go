//go:build linux

package integration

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

// put writes a file, and makes the directories above it.
func put(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

// holds returns a check that a file has that content.
func holds(path, want string) func() error {
	return func() error {
		got, err := os.ReadFile(path)
		if err == nil && string(got) != want {
			err = fmt.Errorf("%s holds %.200q, want %.200q", path, got, want)
		}
		return err
	}
}

func exists(path string) func() error {
	return func() error {
		_, err := os.Lstat(path)
		return err
	}
}

func absent(path string) func() error {
	return func() error {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s should be absent, but lstat gives: %w", path, err)
		}
		return nil
	}
}

// describeTree gives each path's type, permissions, links, size and content.
func describeTree(root string) (map[string]string, error) {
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

func sameTrees(want, got string) error {
	wanted, err := describeTree(want)
	if err != nil {
		return err
	}
	found, err := describeTree(got)
	if err != nil {
		return err
	}
	if diff := cmp.Diff(wanted, found); diff != "" {
		return fmt.Errorf("-%s +%s:\n%.4000s", want, got, diff)
	}
	return nil
}
