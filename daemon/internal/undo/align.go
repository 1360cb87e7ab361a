package undo

import (
	"errors"
	"io/fs"

	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
)

// A tree is a source, its history, and the checkpoint that it is to go back to.
type tree struct {
	history *journal.Reader
	root    journal.Root
	view    *export.View
	top     *journal.Node
	to      journal.Checkpoint
}

// alignedTree is for an undo that is only thought of. It leaves a closed directory closed.
func alignedTree(history *journal.Reader, root journal.Root, to journal.Checkpoint) (tree, error) {
	view, err := history.View(root)
	if err != nil {
		return tree{}, err
	}
	t := tree{history, root, view, history.Lookup(root, ".").Holder(), to}
	_, err = t.align(func(*journal.Node) {})
	return t, err
}

// align makes the history's present the disk's, and reports whether that has opened more of the way back.
// unlock is asked to open a directory that may not be searched.
func (t tree) align(unlock func(dir *journal.Node)) (opened bool, err error) {
	var recheck func(s *journal.Slot) error
	recheck = func(s *journal.Slot) error {
		more, err := t.history.Recheck(t.root, t.view, s, t.to)
		if errors.Is(err, fs.ErrPermission) {
			unlock(s.Dir())
			more, err = t.history.Recheck(t.root, t.view, s, t.to)
		}
		opened = opened || more
		if dir := s.Holder(); err == nil && dir.IsDir() {
			for _, below := range dir.Slots() {
				if err := recheck(below); err != nil {
					return err
				}
			}
		}
		return err
	}
	if err := recheck(t.history.Lookup(t.root, ".")); err != nil {
		return false, err
	}
	for moved, err := range t.history.FollowMoved(t.root, t.view, t.to) {
		if err == nil {
			err = recheck(moved)
		}
		if err != nil {
			return false, err
		}
	}
	return opened, t.history.LearnOtherNames(t.root, t.view)
}
