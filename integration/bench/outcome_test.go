package main

import (
	"errors"
	"os"
	"testing"
)

func TestCheckNoticesAChangedSource(t *testing.T) {
	for name, change := range map[string]func() error{
		"content": func() error { return os.WriteFile("file", []byte("two"), 0o644) },
		"mode":    func() error { return os.Chmod("file", 0o700) },
		"target":  func() error { return errors.Join(os.Remove("link"), os.Symlink("other", "link")) },
		"missing": func() error { return os.Remove("link") },
		"extra":   func() error { return os.Mkdir("more", 0o755) },
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			t.Chdir(root)
			after := func(err error) outcome {
				tree, treeErr := describeTree(root)
				if err := errors.Join(err, treeErr); err != nil {
					t.Fatal(err)
				}
				return outcome{tree: tree}
			}
			reference := after(errors.Join(os.WriteFile("file", []byte("one"), 0o644), os.Symlink("file", "link")))
			if err := after(nil).check(reference); err != nil {
				t.Fatalf("unchanged: %v", err)
			}
			if after(change()).check(reference) == nil {
				t.Fatal("the change went unnoticed")
			}
		})
	}
}
