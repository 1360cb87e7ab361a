package journal

import (
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/delta"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A comparison finds how the paths that were mutated in a span differ at its end.
type comparison struct {
	*Reader
	span
	root Root
	// whole has it list the directories that were moved, since no record names all that is in them.
	whole bool

	changes []delta.Change
	// untouched holds the names that are as they were, and arrived the files that have changed or gained a name.
	untouched []delta.Change
	arrived   map[uint64]bool
	inside    [2]map[*node]bool // the directories above, before and after
}

// Changes returns what the task changed in the sources, or in their copies.
func (r *Reader) Changes(inCopy bool) []delta.Change {
	r.findNames(inCopy)
	return r.compare(inCopy, span{0, r.history.end}, true)
}

// Steps is Changes from each named checkpoint to the next.
func (r *Reader) Steps(inCopy bool) (steps []delta.Step) {
	r.findNames(inCopy)
	from := 0
	step := func(name string, to int) {
		steps, from = append(steps, delta.Step{Checkpoint: name, Changes: r.compare(inCopy, span{from, to}, true)}), to
	}
	for i, c := range r.history.checkpoints {
		if i > 0 && c.name != "" && !strings.HasPrefix(c.name, undoPrefix) {
			step(c.name, max(from, min(i, r.history.end)))
		}
	}
	step(protocol.CheckpointEnd, r.history.end)
	return steps
}

// Summary sums up Changes, from the records alone.
func (j *Journal) Summary(inCopy bool) protocol.Changes {
	j.mu.Lock()
	defer j.mu.Unlock()
	return delta.Summarize(j.compare(inCopy, span{0, j.history.end}, false))
}

// findNames learns, for this reader alone, the other names of the files that have several.
func (r *Reader) findNames(inCopy bool) {
	for _, root := range r.roots(inCopy) {
		for _, seen := range r.strays(root) {
			r.learn(root, seen)
		}
	}
}

func (r *Reader) learn(root Root, seen witness.Sight) {
	r.history.find(&record{Root: root, seq: r.chain.records}, newSight(seen.Path, r.history.identify(root, seen), seen.File))
}

func (r *Reader) compare(inCopy bool, s span, whole bool) (changes []delta.Change) {
	for _, root := range r.roots(inCopy) {
		c := &comparison{Reader: r, span: s, root: root, whole: whole, arrived: map[uint64]bool{}, inside: [2]map[*node]bool{{}, {}}}
		top := r.history.tops[root].holder()
		c.walk(".", top, top)
		c.changes = append(c.changes, slices.DeleteFunc(c.untouched, func(same delta.Change) bool { return !c.arrived[same.After.Identity] })...)
		slices.SortFunc(c.changes, func(a, b delta.Change) int { return strings.Compare(a.Path, b.Path) })
		changes = append(changes, c.changes...)
	}
	return changes
}

func (c *comparison) walk(rel string, was, is *node) {
	// States from before and after the owner moved a directory can seem to hold it inside itself.
	if (was == nil && is == nil) || c.inside[0][was] || c.inside[1][is] {
		return
	}
	names := map[string]*slot{}
	for side, n := range [2]*node{was, is} {
		if !n.isDir() {
			continue
		}
		if c.whole && was != is {
			c.list(n)
		}
		maps.Copy(names, n.slots)
		c.inside[side][n] = true
		defer delete(c.inside[side], n)
	}
	c.note(rel, was, is)
	for name := range names {
		var wasBelow, isBelow *node
		if s := was.slot(name); s != nil {
			wasBelow = s.holdings[before(s.holdings, c.span)].node
		}
		if s := is.slot(name); s != nil {
			isBelow = s.holdings[at(s.holdings, c.to)].node
		}
		c.walk(path.Join(rel, name), wasBelow, isBelow)
	}
}

func (c *comparison) note(rel string, was, is *node) {
	change := delta.Change{Resource: c.root.Resource, Path: rel}
	i, j := -1, -1
	if was != nil {
		i = before(was.versions, c.span)
		change.Before = c.describe(was, i)
	}
	if is != nil {
		j = at(is.versions, c.to)
		change.After = c.describe(is, j)
	}
	switch {
	case was == nil && !is.mutated && !is.isDir() && is.versions[j].file.Ctime >= c.history.began: // the owner's, in a directory of the task's
	case was != is || i != j:
		if c.changes = append(c.changes, change); is != nil {
			c.arrived[is.id] = true
		}
	case !is.isDir():
		c.untouched = append(c.untouched, change)
	}
}

func (c *comparison) describe(n *node, i int) *delta.File {
	v := n.versions[i]
	file := &delta.File{Mode: v.file.Mode, Mtime: v.file.Mtime, Target: v.file.Target, Identity: n.id}
	if n.regular() {
		file.Size, file.Edition = v.file.Size, int(v.edition)
		file.Open = func() (io.ReadCloser, error) { return c.stream(c.root, n, i) }
	}
	return file
}

// list learns the names in a directory that no record mentions. Those from before the
// lease were lent. A later one is the owner's, and may be a secret.
func (c *comparison) list(dir *node) {
	rel := dir.path()
	view, err := c.view(c.root)
	if rel == "" || err != nil {
		return
	}
	if file, err := view.Look(rel); err == nil && dir.id == 0 {
		c.learn(c.root, witness.Sight{Path: rel, File: file})
	}
	for _, name := range namesIn(view, rel) {
		if dir.slot(name) != nil {
			continue
		}
		if file, err := view.Look(path.Join(rel, name)); err == nil && (file.Ctime < c.history.began || c.history.keys[rootedKey{c.root, file.Key}] != nil) {
			c.learn(c.root, witness.Sight{Path: path.Join(rel, name), File: file})
		}
	}
}
