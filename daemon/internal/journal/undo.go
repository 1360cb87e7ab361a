package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const undoPrefix = "before-undo-"

// An Undo says what to take back.
type Undo struct {
	To     string
	Filter changeset.Filter
	// KeepBoth is as in protocol.UndoRequest.
	KeepBoth bool
	// Open opens the sources as their owner, each with the journal that it is given.
	Open func(func(Root) witness.Journal) (*export.Export, error)
}

// Undo brings the sources back to a checkpoint, as far as that overwrites nothing of the owner's.
//
// It works from the states of files and names, not by reversing each mutation,
// and its own mutations are recorded like any other. So an undo that is cut
// short is finished by running it again, and a later one can take it back.
func (j *Journal) Undo(request Undo) (undone protocol.Undone, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.cut(); err != nil {
		return undone, err
	}
	to, err := j.history.checkpoint(cmp.Or(strings.TrimSpace(request.To), protocol.CheckpointStart))
	if err != nil {
		return undone, err
	}
	announce := sync.OnceValue(func() error {
		undone.Checkpoint = j.history.nextUndo()
		return j.append(&record{Kind: kindCheckpoint, Actor: protocol.ActorUndo, Text: undone.Checkpoint}, nil)
	})
	recorders := map[Root]*recorder{}
	sources, err := request.Open(func(root Root) witness.Journal {
		recorders[root] = &recorder{Journal: j, Locker: new(sync.Mutex), root: root, actor: protocol.ActorUndo, announce: announce}
		return recorders[root]
	})
	if err != nil {
		return undone, err
	}
	defer func() { err = errors.Join(err, sources.Close()) }()

	began := j.history.segment()
	var trees []*undoing
	for _, root := range j.roots(false) {
		u := &undoing{
			recorder: recorders[root], dir: sources.Dir(root.Resource), top: j.history.tops[root].holder(), to: to,
			opened: map[*node]fs.FileMode{}, rewritten: map[*node]bool{}, failures: map[string]error{},
		}
		if err := u.align(); err != nil {
			return undone, err
		}
		u.plan = u.makePlan(request.Filter)
		trees = append(trees, u)
	}
	if err := unmatched(request.Filter, trees); err != nil {
		return undone, errors.Join(err, closeAll(trees))
	}
	for _, u := range trees {
		u.restoreNames()
		u.restoreFiles()
		u.restoreDirectory(u.top)
	}
	undone.Changes = changeset.Summarize(j.compare(false, span{began, j.history.segment() + 1}, false))
	for _, u := range trees {
		undone.Left = append(undone.Left, u.leftovers(request)...)
	}
	return undone, j.cut()
}

func (h *history) nextUndo() string {
	n := 1
	for _, c := range h.checkpoints {
		if strings.HasPrefix(c.name, undoPrefix) {
			n++
		}
	}
	return undoPrefix + strconv.Itoa(n)
}

func unmatched(filter changeset.Filter, trees []*undoing) error {
	for _, place := range filter {
		if place.Path != "." && !slices.ContainsFunc(trees, func(u *undoing) bool { return u.matched[place] }) {
			return protocol.Errorf(protocol.NotFound, "the lease changed nothing at %q", place.Path).WithHint("\"awcp-mount diff --stat ID\" lists what it changed")
		}
	}
	return nil
}

// closeAll puts back the modes of the directories that were opened for an undo that is refused.
func closeAll(trees []*undoing) error {
	var errs []error
	for _, u := range trees {
		u.plan = plan{}
		u.restoreDirectory(u.top)
		errs = slices.AppendSeq(errs, maps.Values(u.failures))
	}
	return errors.Join(errs...)
}

// An undoing is the undo of one tree.
type undoing struct {
	*recorder
	dir *export.Dir
	top *node
	to  int
	plan
	// opened holds the modes of the directories that had to be opened to their owner.
	opened map[*node]fs.FileMode
	// rewritten holds the files that have been made anew, with their content.
	rewritten map[*node]bool
	failures  map[string]error // by path
}

// try makes one change, which needs full rights to dirs, and notes its failure at path.
func (u *undoing) try(path string, change func() error, dirs ...*node) bool {
	for _, dir := range dirs {
		u.unlock(dir)
	}
	err := change()
	if delete(u.failures, path); err != nil {
		u.failures[path] = err
	}
	return err == nil
}

// unlock opens a directory to its owner, until restoreDirectory.
func (u *undoing) unlock(dir *node) {
	if !dir.isDir() || (dir.id != 0 && dir.last().file.Mode&0o700 == 0o700) {
		return
	}
	if file, err := u.dir.Look(dir.path()); err == nil && file.Mode&0o700 != 0o700 && u.dir.Chmod(dir.path(), file.Mode|0o700) == nil {
		u.opened[dir] = file.Mode
	}
}

// leftovers lists the chosen paths that are not as they were.
func (u *undoing) leftovers(request Undo) (left []protocol.Left) {
	for _, c := range u.compare(false, span{u.to, u.history.segment() + 1}, false) {
		failure := u.failures[c.Path]
		if c.Resource != u.root.Resource || (failure == nil && (restored(c) || u.spares(c.Path) != 0 || !request.Filter.Selects(c.Resource, c.Path))) {
			continue
		}
		delete(u.failures, c.Path)
		item := protocol.Left{Resource: c.Resource, Path: c.Path}
		if failure == nil && request.KeepBoth && c.Before.Regular() {
			item.SavedAs, failure = u.putBeside(c)
		}
		if failure != nil {
			item.Error = failure.Error()
		}
		left = append(left, item)
	}
	for _, repository := range slices.Sorted(maps.Keys(u.spared)) {
		if u.spared[repository] == spareAll && request.Filter.Selects(u.root.Resource, repository) {
			left = append(left, protocol.Left{Resource: u.root.Resource, Path: repository})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(u.failures)) {
		left = append(left, protocol.Left{Resource: u.root.Resource, Path: path, Error: u.failures[path].Error()})
	}
	return left
}

func restored(c changeset.Change) bool {
	a, b := c.Before, c.After
	return a != nil && b != nil && a.Mode == b.Mode && (a.IsDir() || (a.Size == b.Size && a.Mtime == b.Mtime && a.Target == b.Target))
}

func (u *undoing) putBeside(c changeset.Change) (string, error) {
	name := c.Path + ".awcp-before"
	for n := 2; ; n++ {
		if _, err := u.dir.Look(name); err != nil {
			break
		}
		name = fmt.Sprintf("%s.awcp-before-%d", c.Path, n)
	}
	content, err := c.Before.Open()
	if errors.Is(err, changeset.ErrUnavailable) {
		content, err = u.unmixed(c)
	}
	if err != nil {
		return "", err
	}
	defer content.Close()
	if err := u.dir.Create(name, content); err != nil {
		return "", err
	}
	if err := errors.Join(u.dir.Chmod(name, c.Before.Mode), u.dir.SetModTime(name, time.Unix(0, c.Before.Mtime))); err != nil {
		return "", err
	}
	return name, u.disown(name)
}

// unmixed reads a large file as the owner has it now, but with the blocks that the task overwrote as they were.
func (u *undoing) unmixed(c changeset.Change) (io.ReadCloser, error) {
	n := u.history.nodes[c.Before.Identity]
	saved, _ := u.locate(n, before(n.versions, span{u.to, u.history.segment() + 1}))
	var err error
	if saved.rest, err = u.dir.Open(n.path()); err != nil {
		return nil, changeset.ErrUnavailable
	}
	return saved.stream(), nil
}
