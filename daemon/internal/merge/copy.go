package merge

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
)

// walk visits the regular files below a directory of a tree, by their paths from there. wanted is asked about folders too.
func walk(tree changeset.Tree, top, dir string, wanted func(rel string) bool, visit func(rel string, file *changeset.File) error) error {
	files, err := tree(path.Join(top, dir))
	for name, file := range files {
		switch rel := path.Join(dir, name); {
		case err != nil || !wanted(rel):
		case file.IsDir():
			err = walk(tree, top, rel, wanted, visit)
		case file.Regular():
			err = visit(rel, file)
		}
	}
	return err
}

// copyFiles copies regular files from below a directory of a tree, and returns them with their sums.
// It leaves out a version that is no longer to be had.
func (r *repository) copyFiles(tree changeset.Tree, top, to string, wanted func(rel string) bool) (map[string]*changeset.File, error) {
	root, err := os.OpenRoot(to)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	copied := map[string]*changeset.File{}
	return copied, walk(tree, top, ".", wanted, func(rel string, file *changeset.File) error {
		pinned, err := copyFile(root, rel, file)
		if errors.Is(err, changeset.ErrUnavailable) && file.Sum != (changeset.Sum{}) {
			if ours, _ := changeset.At(r.plan.request.Source, path.Join(top, rel)); changeset.Same(ours, file) {
				pinned, err = copyFile(root, rel, ours)
			}
		}
		if errors.Is(err, changeset.ErrUnavailable) || changeset.Gone(err) {
			return nil
		}
		copied[rel] = pinned
		return err
	})
}

// copyFile copies a regular file or a symlink. It returns a version that has the size and the sum of what it read.
func copyFile(root *os.Root, rel string, file *changeset.File) (*changeset.File, error) {
	if err := root.MkdirAll(path.Dir(rel), 0o777); err != nil {
		return nil, err
	}
	if file.IsLink() {
		return file, root.Symlink(file.Target, rel)
	}
	from, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer from.Close()
	to, err := root.OpenFile(rel, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, file.Mode.Perm()|0o600)
	if err != nil {
		return nil, err
	}
	pinned, hash := *file, sha256.New()
	pinned.Size, err = io.Copy(to, io.TeeReader(from, hash))
	pinned.Sum = changeset.Sum(hash.Sum(nil))
	return &pinned, cmp.Or(err, to.Close())
}

// A scratchDir is a changeset.Reader of a directory that only we write to.
type scratchDir string

func (d scratchDir) Look(rel string) (witness.File, error) {
	info, err := os.Lstat(filepath.Join(string(d), rel))
	if err != nil {
		return witness.File{}, err
	}
	return witness.File{Mode: info.Mode(), Size: info.Size(), Mtime: info.ModTime().UnixNano()}, nil
}

func (d scratchDir) Names(rel string) (names []string, err error) {
	listed, err := os.ReadDir(filepath.Join(string(d), rel))
	for _, entry := range listed {
		names = append(names, entry.Name())
	}
	return names, err
}

func (d scratchDir) Open(rel string) (*os.File, error) { return os.Open(filepath.Join(string(d), rel)) }
