package changeset

import (
	"io"
	"maps"
	"os"
	"path"

	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
)

// A Tree is one state of a resource. It lists a directory, and gives nothing for any other path.
type Tree func(dir string) (map[string]*File, error)

// A Reader is a directory to read. Its methods are those of export.View.
type Reader interface {
	Look(path string) (witness.File, error)
	Names(path string) ([]string, error)
	Open(path string) (*os.File, error)
}

// At returns the file that a directory has at a path, or nil.
func At(dir Reader, rel string) (*File, error) {
	seen, err := dir.Look(rel)
	if err != nil {
		return nil, unlessGone(err)
	}
	file := Describe(seen)
	file.Open = func() (io.ReadCloser, error) { return dir.Open(rel) }
	return file, nil
}

// TreeOf returns a directory as it is whenever it is listed.
func TreeOf(reader Reader) Tree {
	return func(dir string) (map[string]*File, error) {
		names, err := reader.Names(dir)
		files := map[string]*File{}
		for _, name := range names {
			file, err := At(reader, path.Join(dir, name))
			if err != nil {
				return nil, err
			}
			if file != nil {
				files[name] = file
			}
		}
		return files, unlessGone(err)
	}
}

// Before returns the tree, which may be nil, with the changed paths as they were.
func (t Tree) Before(changes []Change) Tree { return t.with(changes, before) }

// After returns the tree, which may be nil, with the changed paths as they became.
func (t Tree) After(changes []Change) Tree { return t.with(changes, after) }

func (t Tree) with(changes []Change, side func(Change) *File) Tree {
	byDir := map[string]map[string]*File{}
	for _, c := range changes {
		dir := path.Dir(c.Path)
		if byDir[dir] == nil {
			byDir[dir] = map[string]*File{}
		}
		if c.Path != "." {
			byDir[dir][path.Base(c.Path)] = side(c)
		}
	}
	return func(dir string) (files map[string]*File, err error) {
		if files = map[string]*File{}; t != nil {
			if files, err = t(dir); err != nil {
				return nil, err
			}
		}
		maps.Copy(files, byDir[dir])
		maps.DeleteFunc(files, func(_ string, file *File) bool { return file == nil })
		return files, nil
	}
}

// Content returns all that is in a regular file, or a symlink's target.
func (f *File) Content() ([]byte, error) {
	if !f.Regular() {
		return []byte(f.Target), nil
	}
	content, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
