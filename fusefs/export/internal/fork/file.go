package fork

import (
	"errors"
	"os"
	"syscall"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// A handle is an open file of a fork, as a confine.Handle.
type handle struct {
	fork *Fork
	node *node
	path string
	// found is the content as the task found it, and own the layer's. One may be nil. The fork's lock guards them.
	found, own *confine.File
}

// openFile opens a regular file, through an open handle of it if from is not nil.
func (f *Fork) openFile(n *node, from *handle, path string, access int) (_ *confine.File, err error) {
	if !n.Now.regular() {
		return nil, syscall.EINVAL
	}
	if from == nil {
		from = &handle{}
	}
	if access != os.O_RDONLY {
		if n, err = f.copyUp(n, from.found); err != nil {
			return nil, err
		}
	}
	h := &handle{fork: f, node: n, path: path}
	switch {
	case from.own != nil:
		h.own, err = from.own.Reopen(access)
	case n.Own:
		h.own, err = f.layer.OpenElsewhere(f.ownPath(n.ID), access)
	case from.found != nil:
		h.found, err = from.found.Reopen(access)
	default:
		h.found, err = f.openFound(n)
	}
	if err != nil {
		return nil, err
	}
	file := *h.content()
	file.Handle, file.Path, file.Shared = h, path, h.own == nil
	if file.Opened, err = h.stat(); err != nil {
		return nil, errors.Join(err, h.content().Close())
	}
	return &file, nil
}

func (h *handle) content() *confine.File {
	if h.own != nil {
		return h.own
	}
	return h.found
}

// with calls use with the fork locked, once the handle has caught up with a write through another.
func (h *handle) with(use func() error) (err error) {
	f := h.fork
	f.mu.Lock()
	defer f.mu.Unlock()
	if h.node = f.current(h.node); h.node.Own && h.own == nil {
		if h.own, err = f.layer.OpenRead(contentName(h.node.ID)); err != nil {
			return err
		}
	}
	return use()
}

func (h *handle) stat() (confine.Stat, error) { return h.node.describe(h.content().Stat) }

func (h *handle) Stat() (st confine.Stat, err error) {
	err = h.with(func() error {
		st, err = h.stat()
		return err
	})
	return st, err
}

func (h *handle) Chmod(perm wire.Mode) error {
	return h.with(func() error { return h.fork.chmod(h.node, perm) })
}

func (h *handle) SetTimes(atime, mtime *wire.Time) error {
	return h.with(func() error { return h.fork.setTimes(h.node, h.own, atime, mtime) })
}

func (h *handle) ReadAt(into []byte, offset int64) (int, error) {
	var content *confine.File
	if err := h.with(func() error {
		content = h.content()
		return nil
	}); err != nil {
		return 0, err
	}
	return content.ReadAt(into, offset)
}

func (h *handle) Reopen(access int) (file *confine.File, err error) {
	err = h.with(func() error {
		file, err = h.fork.openFile(h.node, h, h.path, access)
		return err
	})
	return file, err
}

func (h *handle) Close() (err error) {
	h.fork.mu.Lock()
	defer h.fork.mu.Unlock()
	for _, content := range []*confine.File{h.found, h.own} {
		if content != nil {
			err = errors.Join(err, content.Close())
		}
	}
	return err
}
