package fork

import (
	"errors"
	"strings"
	"syscall"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

func (d folder) Rename(name string, to confine.Folder, newName string, flags wire.Flags) error {
	return d.with(name, func(n *node) error {
		f, there, exchange := d.fork, to.(folder), flags&wire.Exchange != 0
		other, err := f.lookup(there.dir, newName)
		switch {
		case err != nil && (exchange || !errors.Is(err, syscall.ENOENT) || f.current(there.dir).Now.Nlink == 0):
			return err
		case other != nil && flags&wire.Exclusive != 0:
			return syscall.EEXIST
		case other != nil && other.Now.Key == n.Now.Key:
			return nil
		case there.inside(d, name) || (exchange && d.inside(there, newName)):
			return syscall.EINVAL
		case exchange:
			other, err = f.movable(other)
		case other != nil:
			other, err = f.removable(other, n.Now.Mode.IsDir())
		default:
			err = nil
		}
		if err != nil {
			return err
		}
		if n, err = f.movable(n); err != nil {
			return err
		}
		fromDir, fromErr := f.touch(d.dir)
		toDir, toErr := f.touch(there.dir)
		if err := errors.Join(fromErr, toErr); err != nil {
			return err
		}
		s := newStep(f)
		if s.take(fromDir, name, n); other != nil {
			s.take(toDir, newName, other)
		}
		if s.give(toDir, newName, n); exchange {
			s.give(fromDir, name, other)
		}
		return s.commit()
	})
}

// inside reports whether d is the directory of a name in outer, or is below it.
func (d folder) inside(outer folder, name string) bool {
	return strings.HasPrefix(d.path+"/", strings.TrimPrefix(outer.path+"/"+name+"/", "./"))
}

func (f *Fork) movable(n *node) (*node, error) {
	n, err := f.keep(n)
	if err == nil && n.Now.Mode.IsDir() {
		err = f.keepBelow(n)
	}
	return n, err
}
