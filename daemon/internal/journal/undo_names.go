package journal

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"syscall"
)

// A file that has to move waits under such a name, so that moves need no order among them.
const parkedPrefix = ".awcp-undo-"

// A move is a node that has been parked, and the slot that it came from.
type move struct {
	node *node
	from *slot
}

func (u *undoing) restoreNames() {
	var moves []move
	u.clear(u.top, &moves)
	for _, s := range u.order {
		// Making the directory anew shows what the owner had removed with it.
		if s.holder() == nil && u.ensure(s.dir) && u.want(s) != nil {
			u.place(s, u.want(s))
		}
	}
	for _, m := range moves {
		if parked(m.node) != nil && m.from.holder() == nil && u.ensure(m.from.dir) {
			u.place(m.from, m.node)
		}
	}
}

// clear frees the chosen slots below a directory.
func (u *undoing) clear(dir *node, moves *[]move) {
	for _, s := range dir.sorted() {
		n := s.holder()
		if n.isDir() {
			u.clear(n, moves)
		}
		switch rel := s.path(); {
		case n == nil || !u.chosen[s] || u.spares(rel) == spareAll:
		case u.wanted[n] > 0:
			if u.wanted[n]--; strings.HasPrefix(s.name, parkedPrefix) || u.park(s) {
				*moves = append(*moves, move{n, s})
			}
		// A file that cannot go back to where it was must not vanish.
		case (u.original[n] || n.placed > u.to) && !n.isDir() && len(n.names) == 1:
		case u.spares(rel) != 0 && u.want(s) == nil:
		default:
			u.try(rel, func() error { return unless(u.dir.Remove(rel), syscall.ENOTEMPTY) }, dir)
		}
	}
}

func unless(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// park moves a slot's file to the topmost directory on its filesystem.
func (u *undoing) park(s *slot) bool {
	rel, n := s.path(), s.holder()
	var above []*node
	for dir := s.dir; dir != nil; dir = dir.names[0].dir {
		above = append([]*node{dir}, above...)
	}
	for _, dir := range above {
		spot := path.Join(dir.path(), parkedPrefix+strconv.FormatInt(u.chain.records, 10))
		if u.try(rel, func() error { return u.dir.Rename(rel, spot, false) }, s.dir, dir, n) {
			return true
		}
		if !errors.Is(u.failures[rel], syscall.EXDEV) {
			break
		}
	}
	return false
}

func parked(n *node) *slot {
	for _, s := range n.names {
		if strings.HasPrefix(s.name, parkedPrefix) {
			return s
		}
	}
	return nil
}

// ensure reports whether a directory is in the tree, having made it anew if need be.
func (u *undoing) ensure(dir *node) bool {
	if home := u.homes[dir]; dir.path() == "" && home != nil && u.ensure(home.dir) && home.holder() == nil {
		u.files[dir] = true
		u.place(home, dir)
	}
	return dir.path() != ""
}

// place gives a node the name of a free slot.
func (u *undoing) place(s *slot, n *node) {
	rel, from := s.path(), n.path()
	switch waiting := parked(n); {
	case waiting != nil:
		u.try(rel, func() error { return u.dir.Rename(waiting.path(), rel, false) }, waiting.dir, s.dir, n)
	case from == "":
		u.try(rel, func() error { return u.revive(n, rel) }, s.dir)
	case !n.isDir():
		u.try(rel, func() error { return u.dir.Link(from, rel) }, s.dir)
	}
}

// revive makes a node that is nowhere anew, with its content.
func (u *undoing) revive(n *node, rel string) error {
	i := u.target(n)
	was := n.versions[i].file
	if n.id != 0 {
		u.revives = n
		defer func() { u.revives = nil }()
	}
	switch was.Mode.Type() {
	case fs.ModeDir:
		return u.dir.Mkdir(rel, was.Mode|0o700)
	case fs.ModeSymlink:
		return u.dir.Symlink(was.Target, rel)
	case 0:
		want, err := u.open(u.root, n, i)
		if err != nil {
			return err
		}
		defer want.Close()
		if err := want.verify(); err != nil {
			return err
		}
		if err := u.dir.Create(rel, strings.NewReader("")); err != nil {
			return err
		}
		u.rewritten[n] = true
		if err := u.rewrite(rel, want); err != nil || !want.altered {
			return err
		}
		return cmp.Or(u.dir.Chmod(rel, was.Mode), u.disown(rel))
	}
	return u.dir.Mknod(rel, was.Mode)
}
