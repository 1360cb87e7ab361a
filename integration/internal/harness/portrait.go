//go:build linux

package harness

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A Portrait is all of a tree that an undo has to bring back, by path.
type Portrait map[string]Likeness

// A Likeness is one path of a Portrait.
type Likeness struct {
	Description string
	Mtime       int64
	// FirstName is the same for the names of one file.
	FirstName string
}

// Portray describes a tree as it is now.
func Portray(t *testing.T, root string) Portrait {
	t.Helper()
	descriptions, err := DescribeTree(root)
	Must(t, err)
	tree, firstNames := Portrait{}, map[uint64]string{}
	Must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name, inode := strings.TrimPrefix(path[len(root):], "/"), info.Sys().(*syscall.Stat_t).Ino
		if _, met := firstNames[inode]; !met {
			firstNames[inode] = name
		}
		// The journal's own link to a file is no name in the tree.
		description := linkCount.ReplaceAllString(descriptions[name], "")
		if name == "" {
			description = info.Mode().String()
		}
		tree[name] = Likeness{description, info.ModTime().UnixNano(), firstNames[inode]}
		return nil
	}))
	return tree
}

var linkCount = regexp.MustCompile(` \d+ links,`)

// Shows checks a tree against its portrait.
func (w *World) Shows(root string, want Portrait, when string) {
	w.T.Helper()
	got := Portray(w.T, root)
	var faults []string
	for name, wanted := range want {
		if got[name] != wanted {
			faults = append(faults, fmt.Sprintf("%q is %v, want %v", name, got[name], wanted))
		}
	}
	for name, found := range got {
		if _, wanted := want[name]; !wanted {
			faults = append(faults, fmt.Sprintf("%q is %v, want nothing", name, found))
		}
	}
	if slices.Sort(faults); faults != nil {
		w.T.Errorf("%s:\n%.3000s", when, strings.Join(faults, "\n"))
	}
}
