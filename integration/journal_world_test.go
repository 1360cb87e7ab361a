//go:build linux

package integration

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// A portrait is all of a tree that an undo has to bring back, by path.
type portrait map[string]likeness

type likeness struct {
	Description string
	Mtime       int64
	// FirstName is the same for the names of one file.
	FirstName string
}

func portray(t *testing.T, root string) portrait {
	t.Helper()
	descriptions, err := describeTree(root)
	must(t, err)
	tree, firstNames := portrait{}, map[uint64]string{}
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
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
		tree[name] = likeness{description, info.ModTime().UnixNano(), firstNames[inode]}
		return nil
	}))
	return tree
}

var linkCount = regexp.MustCompile(` \d+ links,`)

// shows checks a tree against its portrait.
func (w *world) shows(root string, want portrait, when string) {
	w.t.Helper()
	got := portray(w.t, root)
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
		w.t.Errorf("%s:\n%.3000s", when, strings.Join(faults, "\n"))
	}
}

// undoes expects an undo of the last lease to succeed, and to leave the source like want.
func (w *world) undoes(want portrait, args ...string) {
	w.t.Helper()
	w.start(append([]string{"undo", "last"}, args...)...).succeeds()
	w.shows(w.src, want, "after undo "+strings.Join(args, " "))
}

// task runs a script in a mount of the source.
func (w *world) task(script string, flags ...string) *process {
	w.t.Helper()
	return w.start(slices.Concat([]string{"run", w.src}, flags, []string{"--", "sh", "-ec", script})...)
}

// copySource returns a copy of the source as it is now.
func (w *world) copySource(name string) string {
	w.t.Helper()
	w.sh(w.dir, "cp -a src "+name)
	return w.path(name)
}

// bundle exports the last lease.
func (w *world) bundle() string {
	w.t.Helper()
	path := w.path(w.status("last").ID + ".awcp")
	w.start("export", "last", "--output", path).succeeds()
	return path
}

// chain returns the file of the last lease's journal.
func (w *world) chain() string {
	w.t.Helper()
	return filepath.Join(w.home, "leases", w.status("last").ID, "journal", "chain")
}

func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

func (w *world) entries() (entries []protocol.Entry) {
	w.t.Helper()
	for line := range strings.Lines(w.start("log", "last", "--json").succeeds()) {
		var entry protocol.Entry
		must(w.t, json.Unmarshal([]byte(line), &entry))
		entries = append(entries, entry)
	}
	return entries
}

// variedTree makes one of each thing that is easily restored wrongly.
const variedTree = `mkdir -p empty deep/er sticky; echo a > tool; echo b > deep/er/file; : > nothing; seq 60000 > large; seq 9 > text
	echo h > one; ln one deep/two; ln -s tool link; ln -s /nowhere dangling; echo d > "$(printf 'odd\377 \n"x')"; echo e > ./-rf
	chmod 751 tool; chmod 444 deep/er/file; chmod 710 deep; chmod 1777 sticky
	n=100000000; for f in ./* deep/* deep/er/* .; do n=$((n+1)); touch -hd @1$n.$n "$f"; done`

// variedTask changes a variedTree in each way.
const variedTask = `rm large; echo more >> text; chmod 600 tool; mv deep moved; rmdir empty; mkdir -m 750 new; printf 'x\0y' > new/binary
	ln -sfn text link; echo saved > .tmp; mv .tmp nothing; rm odd*`
