// Package changesettest makes trees, and the changes between them, for tests.
package changesettest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
)

// A Node is a file of any type.
type Node struct {
	Mode     fs.FileMode
	Content  string // or a symlink's target
	Mtime    int64
	Identity uint64
	Edition  int
}

// A Tree holds nodes by path.
type Tree map[string]Node

// Text returns a plain file.
func Text(content string) Node { return Node{Mode: 0o644, Content: content} }

// Link returns a symlink.
func Link(target string) Node { return Node{Mode: fs.ModeSymlink | 0o777, Content: target} }

// Dir returns a directory.
func Dir() Node { return Node{Mode: fs.ModeDir | 0o755} }

// Paths returns the tree's paths, parents first.
func (tree Tree) Paths() []string { return slices.Sorted(maps.Keys(tree)) }

func (tree Tree) file(path string) *changeset.File {
	n, found := tree[path]
	if !found {
		return nil
	}
	f := &changeset.File{Mode: n.Mode, Mtime: n.Mtime, Identity: n.Identity, Edition: n.Edition}
	if f.Regular() {
		f.Size = int64(len(n.Content))
		f.Open = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(n.Content)), nil }
	} else {
		f.Target = n.Content
	}
	return f
}

// Changes returns how two trees of the resource "work" differ, with every name of a file that changed.
func Changes(before, after Tree) (changes []changeset.Change) {
	both, touched := maps.Clone(before), map[uint64]bool{}
	maps.Copy(both, after)
	for path, n := range after {
		touched[n.Identity] = n.Identity != 0 && (touched[n.Identity] || n != before[path])
	}
	for _, path := range both.Paths() {
		if before[path] != after[path] || touched[after[path].Identity] {
			changes = append(changes, changeset.Change{Resource: "work", Path: path, Before: before.file(path), After: after.file(path)})
		}
	}
	return changes
}

// Plant makes the tree in a new directory, without its hard links.
func (tree Tree) Plant(t *testing.T) string {
	t.Helper()
	root, paths := t.TempDir(), tree.Paths()
	t.Cleanup(func() { Read(t, root) })
	var err error
	for _, path := range paths {
		switch n, at := tree[path], filepath.Join(root, path); n.Mode.Type() {
		case fs.ModeDir:
			err = errors.Join(err, os.MkdirAll(at, 0o700))
		case fs.ModeSymlink:
			err = errors.Join(err, os.Symlink(n.Content, at))
		case fs.ModeNamedPipe:
			err = errors.Join(err, unix.Mkfifo(at, 0o600))
		case fs.ModeSocket:
			err = errors.Join(err, unix.Mknod(at, unix.S_IFSOCK|0o600, 0))
		default:
			err = errors.Join(err, os.WriteFile(at, []byte(n.Content), 0o600))
		}
	}
	for _, path := range slices.Backward(paths) {
		n, at := tree[path], filepath.Join(root, path)
		when := unix.NsecToTimespec(n.Mtime)
		err = errors.Join(err, unix.UtimesNanoAt(unix.AT_FDCWD, at, []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW))
		if n.Mode.Type() != fs.ModeSymlink {
			err = errors.Join(err, os.Chmod(at, n.Mode))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// Read returns what is below root, with inodes as identities. It leaves it all open to its owner.
func Read(t *testing.T, root string) Tree {
	t.Helper()
	tree, byInode := Tree{}, map[uint64]Node{}
	err := filepath.WalkDir(root, func(at string, _ fs.DirEntry, err error) error {
		if err != nil || at == root {
			return err
		}
		info, err := os.Lstat(at)
		if err != nil {
			return err
		}
		inode := info.Sys().(*syscall.Stat_t).Ino
		if _, known := byInode[inode]; !known {
			byInode[inode], err = readNode(at, info, inode)
		}
		tree[at[len(root)+1:]] = byInode[inode]
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func readNode(at string, info fs.FileInfo, inode uint64) (n Node, err error) {
	n = Node{Mode: info.Mode(), Mtime: info.ModTime().UnixNano(), Identity: inode}
	if n.Mode.Type() == fs.ModeSymlink {
		n.Mode |= fs.ModePerm
		n.Content, err = os.Readlink(at)
		return n, err
	}
	if err := os.Chmod(at, 0o700); err != nil || !n.Mode.IsRegular() {
		return n, err
	}
	content, err := os.ReadFile(at)
	n.Content = string(content)
	return n, err
}
