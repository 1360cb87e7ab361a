package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

type treeSize struct {
	files, dirs int
	bytes       int64
}

// copyTree copies folders, regular files and symlinks, except those whose name
// skip accepts. The copies are writable, as a downloaded toolchain is not.
func copyTree(ctx context.Context, dst, src string, skip func(name string) bool) (treeSize, error) {
	var size treeSize
	err := fs.WalkDir(os.DirFS(src), ".", func(path string, entry fs.DirEntry, err error) error {
		if err := errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		to, from := filepath.Join(dst, path), filepath.Join(src, path)
		switch {
		case skip(entry.Name()):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
			size.dirs++
			return os.MkdirAll(to, 0o755)
		case entry.Type() == fs.ModeSymlink:
			size.files++
			return copySymlink(to, from)
		case entry.Type().IsRegular():
			n, err := copyFile(to, from)
			size.files++
			size.bytes += n
			return err
		}
		return nil
	})
	return size, err
}

func copySymlink(dst, src string) error {
	target, err := os.Readlink(src)
	if err != nil {
		return err
	}
	return os.Symlink(target, dst)
}

func copyFile(dst, src string) (int64, error) {
	in, err := os.Open(src)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return 0, err
	}
	if err := createFile(dst, info.Mode().Perm()|0o600, in); err != nil {
		return 0, err
	}
	return info.Size(), os.Chtimes(dst, corpusTime, corpusTime)
}

func createFile(path string, mode fs.FileMode, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
