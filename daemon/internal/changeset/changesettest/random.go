package changesettest

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"runtime"
	"slices"
	"strings"
)

// A Task changes trees at random.
type Task struct {
	// Perms are those it gives to files and directories.
	Perms []fs.FileMode
	// Targets are those it gives to symlinks.
	Targets []string
	Rand    *rand.Rand
}

func pick[T comparable](t Task, from ...T) T { return from[t.Rand.IntN(len(from))] }

// Work returns a copy of the tree after so many changes.
func (t Task) Work(tree Tree, changes int) Tree {
	tree = maps.Clone(tree)
	for range changes {
		at := t.place(tree)
		other := pick(t, append(tree.Paths(), at)...)
		n, found := tree[other]
		switch op := t.Rand.IntN(8); {
		case op < 3 || !found:
			tree.remove(at)
			tree[at] = t.node()
		case op == 3:
			tree.remove(other)
		case op < 6:
			t.edit(tree, n)
		case below(at, other) || below(other, at):
		case op == 6 && !n.Mode.IsDir():
			tree.remove(at)
			tree[at] = n
		default:
			tree.move(other, at)
		}
	}
	return tree
}

func below(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }

func (tree Tree) remove(at string) {
	maps.DeleteFunc(tree, func(name string, _ Node) bool { return below(name, at) })
}

func (tree Tree) move(from, to string) {
	tree.remove(to)
	for _, name := range tree.Paths() {
		if below(name, from) {
			tree[to+name[len(from):]] = tree[name]
		}
	}
	tree.remove(from)
}

func (t Task) place(tree Tree) string {
	names := []string{"a", "b", "c", "-d", "a b", " e ", "tab\t", "new\nline", `"q\`, "é"}
	if runtime.GOOS == "linux" {
		names = append(names, "\xff\x01")
	}
	dirs := slices.DeleteFunc(tree.Paths(), func(name string) bool { return !tree[name].Mode.IsDir() })
	return path.Join(pick(t, append(dirs, ".")...), pick(t, names...))
}

func (t Task) node() Node {
	types := []fs.FileMode{0, 0, 0, 0, fs.ModeDir, fs.ModeDir, fs.ModeDir, fs.ModeSymlink, fs.ModeNamedPipe}
	if runtime.GOOS == "linux" {
		types = append(types, fs.ModeSocket)
	}
	n := Node{Mode: pick(t, types...) | pick(t, t.Perms...), Mtime: t.Rand.Int64N(2e18), Identity: t.Rand.Uint64()}
	switch n.Mode.Type() {
	case 0:
		n.Content = t.rewrite("", pick(t, 0, 1, 30, 300))
	case fs.ModeSymlink:
		n.Mode, n.Content = n.Mode|fs.ModePerm, pick(t, t.Targets...)
	}
	return n
}

func (t Task) edit(tree Tree, n Node) {
	if n.Mtime = t.Rand.Int64N(2e18); n.Mode.Type() != fs.ModeSymlink {
		n.Mode = n.Mode.Type() | pick(t, t.Perms...)
	}
	if n.Mode.IsRegular() && t.Rand.IntN(4) > 0 {
		n.Content, n.Edition = t.rewrite(n.Content, pick(t, 1, 5, 200)), n.Edition+1
	}
	for name := range tree {
		if tree[name].Identity == n.Identity {
			tree[name] = n
		}
	}
}

func (t Task) rewrite(content string, edits int) string {
	lines := slices.Collect(strings.Lines(content))
	for range edits {
		at := t.Rand.IntN(len(lines) + 1)
		line := pick(t, "\n", "}\n", "crlf\r\n", "\xff\xfe\n", "-- a/x\n", "\\ no\n", "open ", fmt.Sprintln(t.Rand.IntN(200)))
		lines = slices.Replace(lines, at, min(len(lines), at+t.Rand.IntN(3)/2), line)
	}
	return strings.Join(lines, "") + pick(t, "", "", "", "", "end", "\x00")
}
