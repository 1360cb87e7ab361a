package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Work is one resource's steps up to a checkpoint, as one list of changes.
type Work struct {
	Resource string
	changeset.Step
}

// Read checks the bundle in a file, and composes its steps. Their content can be read while the file is open.
// resource is needed only if the bundle changes several. checkpoint defaults to the last. With "start" all steps are composed.
func Read(ctx context.Context, source *os.File, resource, checkpoint string) (work Work, err error) {
	b, err := read(source)
	if err != nil {
		return work, err
	}
	if work.Resource, err = b.chooseResource(resource); err != nil {
		return work, err
	}
	steps, err := b.upTo(checkpoint)
	if err != nil {
		return work, err
	}
	if work.Checkpoint = cmp.Or(checkpoint, protocol.CheckpointStart); checkpoint == "" && len(steps) > 0 {
		work.Checkpoint = steps[len(steps)-1].Checkpoint
	}
	composed := map[string]change{}
	for _, s := range steps {
		for _, c := range s.Changes {
			if c.Resource != work.Resource {
				continue
			}
			if first, known := composed[c.Path]; known {
				c.Before = first.Before
			}
			composed[c.Path] = c
		}
	}
	if err := checkTree(composed); err != nil {
		return work, damaged(err)
	}
	for _, c := range composed {
		if c.Before != nil || c.After != nil {
			work.Changes = append(work.Changes, changeset.Change{Resource: c.Resource, Path: c.Path, Before: b.version(c.Before), After: b.version(c.After)})
		}
	}
	slices.SortFunc(work.Changes, changeset.Order)
	return work, verify(ctx, work.Changes)
}

func (b *bundle) version(f *file) *changeset.File {
	if f == nil {
		return nil
	}
	return &changeset.File{
		Mode: f.Mode & (fs.ModeType | fs.ModePerm), Size: f.Size, Mtime: f.Mtime, Target: f.Target, Identity: f.Identity, Sum: f.Sum,
		Open: func() (io.ReadCloser, error) {
			entry := b.entries[contentName(f.Sum)]
			if entry == nil || entry.UncompressedSize64 != uint64(f.Size) {
				return nil, errors.New("its content is missing")
			}
			return entry.Open()
		},
	}
}

// verify reads all the content that the changes need.
func verify(ctx context.Context, changes []changeset.Change) error {
	type content struct {
		size int64
		sum  sum
	}
	verified := map[content]bool{}
	for _, c := range changes {
		if !c.After.Regular() || verified[content{c.After.Size, c.After.Sum}] {
			continue
		}
		verified[content{c.After.Size, c.After.Sum}] = true
		got, err := copyContent(ctx, io.Discard, c.After)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil && got != c.After.Sum {
			err = errors.New("its content has the wrong SHA-256")
		}
		if err != nil {
			return damaged(fmt.Errorf("%q: %w", c.Path, err))
		}
	}
	return nil
}

// checkTree refuses changes that lead from or to something that is no tree.
func checkTree(changes map[string]change) error {
	directory, size := &file{Mode: fs.ModeDir}, int64(0)
	onTheWay := map[string]bool{}
	for _, c := range changes {
		if c.After != nil {
			size += c.After.Size
		}
		for below := c; below.Path != "."; {
			dir := path.Dir(below.Path)
			parent, changed := changes[dir]
			if changed && ((below.Before != nil && !parent.Before.isDir()) || (below.After != nil && !parent.After.isDir())) {
				return fmt.Errorf("%q is below %q, which is not a directory", below.Path, dir)
			}
			if changed || onTheWay[dir] {
				break
			}
			onTheWay[dir], below = true, change{Path: dir, Before: directory, After: directory}
		}
		if size > maxSize {
			return fmt.Errorf("it would write more than %s", humanize.IBytes(maxSize))
		}
		if len(onTheWay) > maxChanges {
			return errors.New("it has too many directories")
		}
	}
	return nil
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
	if checkpoint == "" || checkpoint == protocol.CheckpointStart {
		return b.steps, nil
	}
	names, end := []string{protocol.CheckpointStart}, 0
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
