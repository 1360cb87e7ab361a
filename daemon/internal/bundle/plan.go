package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// start is the checkpoint before the first step.
const start = "start"

// An item is all that several steps do to one path.
type item struct {
	path          string
	before, after *file
	parent        *item // the root's is the root
	// onTheWay marks a directory that no step changes.
	onTheWay bool
}

// stays reports whether the path is a directory both before and after.
func (it *item) stays() bool { return it.before.isDir() && it.after.isDir() }

// A plan is one resource's steps, composed.
type plan struct {
	resource, checkpoint string
	byPath               map[string]*item
	items                []*item // parents first
}

// plan composes the steps up to a checkpoint. For start it composes them all, to be checked.
func (b *bundle) plan(resource, checkpoint string) (*plan, error) {
	resource, err := b.chooseResource(resource)
	if err != nil {
		return nil, err
	}
	steps, err := b.upTo(checkpoint)
	if err != nil {
		return nil, err
	}
	p := &plan{resource: resource, checkpoint: cmp.Or(checkpoint, start), byPath: map[string]*item{}}
	if checkpoint == "" && len(steps) > 0 {
		p.checkpoint = steps[len(steps)-1].Checkpoint
	}
	for _, s := range steps {
		for _, c := range s.Changes {
			if c.Resource != resource {
				continue
			}
			if p.byPath[c.Path] == nil {
				p.byPath[c.Path] = &item{path: c.Path, before: c.Before}
			}
			p.byPath[c.Path].after = c.After
		}
	}
	if err := p.arrange(); err != nil {
		return nil, damaged(err)
	}
	return p, nil
}

func (b *bundle) chooseResource(name string) (string, error) {
	changed := map[string]bool{}
	for _, s := range b.steps {
		for _, c := range s.Changes {
			changed[c.Resource] = true
		}
	}
	switch names := slices.Sorted(maps.Keys(changed)); {
	case changed[name] || len(names) == 0:
		return name, nil
	case name != "":
		return "", fmt.Errorf("the bundle has no changes to a resource %q; choose one of %s", name, quoted(names))
	case len(names) > 1:
		return "", fmt.Errorf("the bundle has several resources; choose one of %s", quoted(names))
	default:
		return names[0], nil
	}
}

func (b *bundle) upTo(checkpoint string) ([]step, error) {
	if checkpoint == "" || checkpoint == start {
		return b.steps, nil
	}
	names, end := []string{start}, 0
	for i, s := range b.steps {
		if names = append(names, s.Checkpoint); s.Checkpoint == checkpoint {
			end = i + 1
		}
	}
	if end == 0 {
		return nil, fmt.Errorf("the bundle has no checkpoint %q; choose one of %s", checkpoint, quoted(slices.Compact(names)))
	}
	return b.steps[:end], nil
}

func quoted(names []string) string {
	var words []string
	for _, name := range names {
		words = append(words, fmt.Sprintf("%.300q", name))
	}
	return strings.Join(words, ", ")
}

// arrange adds the directories on the way, puts parents first, and refuses what is no tree.
func (p *plan) arrange() error {
	directory, size := &file{Mode: fs.ModeDir}, int64(0)
	p.items = slices.Collect(maps.Values(p.byPath))
	for i := 0; i < len(p.items); i++ {
		it, dir := p.items[i], path.Dir(p.items[i].path)
		if p.byPath[dir] == nil {
			p.byPath[dir] = &item{path: dir, before: directory, after: directory, onTheWay: true}
			p.items = append(p.items, p.byPath[dir])
		}
		if it.parent = p.byPath[dir]; it.after != nil {
			size += it.after.Size
		}
		switch {
		case (it.before != nil && !it.parent.before.isDir()) || (it.after != nil && !it.parent.after.isDir()):
			return fmt.Errorf("%q is below %q, which is not a directory", it.path, dir)
		case size > maxSize:
			return fmt.Errorf("it would write more than %s", humanize.IBytes(maxSize))
		case len(p.items) > 2*maxChanges:
			return errors.New("it has too many directories")
		}
	}
	// The root's name does not sort before all others.
	order := func(it *item) string {
		if it.path == "." {
			return ""
		}
		return it.path
	}
	slices.SortFunc(p.items, func(a, b *item) int { return strings.Compare(order(a), order(b)) })
	return nil
}
