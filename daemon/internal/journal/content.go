package journal

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
)

// A content reads one version of a regular file.
type content struct {
	reader  *Reader
	size    int64
	extents extents
	// rest has what the extents lack. live is set if that is the file in the tree.
	rest *os.File
	live bool
	// altered is set if the owner has written to the file since it was removed, through a descriptor.
	altered bool
}

func isEOF(err error) bool { return errors.Is(err, io.EOF) }

// locate returns what the journal has of a version, and where the rest is: in a kept file, in the tree, or nowhere.
func (r *Reader) locate(n *node, i int) (c *content, kept int64) {
	c = &content{reader: r, size: n.versions[i].file.Size}
	for {
		c.extents, kept = c.extents.backedBy(n.versions[i].extents, c.size), max(kept, n.versions[i].kept)
		if i++; i == len(n.versions) {
			c.live = kept == 0
			return c, kept
		}
		if v := n.versions[i]; v.born || (v.found && v.edition != n.versions[i-1].edition) {
			return c, kept
		}
	}
}

func (c *content) whole() bool { return c.extents.bytes() == c.size }

// open opens a version of a node. It fails with changeset.ErrUnavailable if that takes a file which has changed.
func (r *Reader) open(root Root, n *node, i int) (_ *content, err error) {
	c, kept := r.locate(n, i)
	switch {
	case c.whole():
		c.live = false
	case kept != 0:
		var altered fs.FileInfo
		c.rest, altered, err = r.inspectKept(kept)
		// What was appended to it comes along.
		if c.altered = altered != nil; c.altered && c.size == r.history.kept[kept].version.file.Size && (altered.Size() > c.size || len(c.extents) == 0) {
			c.size = altered.Size()
		}
	case c.live && n.path() != "":
		c.rest, err = r.openLive(root, n)
	default:
		err = changeset.ErrUnavailable
	}
	return c, err
}

// verify checks all the data that the journal has of it, so that damage shows before anything is written.
func (c *content) verify() error {
	for _, e := range c.extents {
		if err := c.reader.readExtent(nil, e); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) openLive(root Root, n *node) (*os.File, error) {
	view, err := r.view(root)
	if err != nil {
		return nil, changeset.ErrUnavailable
	}
	now, err := view.Look(n.path())
	if was := n.last().file; gone(err) || (err == nil && (!now.Mode.IsRegular() || now.Size != was.Size || now.Mtime != was.Mtime)) {
		return nil, changeset.ErrUnavailable
	}
	return view.Open(n.path())
}

// ReadAt implements io.ReaderAt, for ranges within the size.
func (c *content) ReadAt(into []byte, offset int64) (int, error) {
	end := offset + int64(len(into))
	for _, gap := range c.extents.gaps(offset, end) {
		if _, err := c.rest.ReadAt(into[gap.start-offset:gap.end-offset], gap.start); isEOF(err) {
			return 0, changeset.ErrUnavailable
		} else if err != nil {
			return 0, err
		}
	}
	i, j := c.extents.overlap(offset, end)
	for _, e := range c.extents[i:max(i, j)] {
		e = e.clip(offset, end)
		if err := c.reader.readExtent(into[e.start-offset:e.end-offset], e); err != nil {
			return 0, err
		}
	}
	return len(into), nil
}

func (r *Reader) readExtent(into []byte, e extent) error {
	if e.data == nil {
		clear(into)
		return nil
	}
	if !r.checked[e.data] {
		if err := r.chain.check(e.data); err != nil {
			return err
		}
		r.checked[e.data] = true
	}
	_, err := r.chain.file.ReadAt(into, e.data.at+e.skip)
	return err
}

// Close implements io.Closer.
func (c *content) Close() error {
	if c.rest == nil {
		return nil
	}
	return c.rest.Close()
}

// stream opens a version to be read from start to end.
func (r *Reader) stream(root Root, n *node, i int) (io.ReadCloser, error) {
	c, err := r.open(root, n, i)
	if err != nil {
		return nil, err
	}
	return c.stream(), nil
}

func (c *content) stream() io.ReadCloser {
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(c, 0, c.size), c}
}
