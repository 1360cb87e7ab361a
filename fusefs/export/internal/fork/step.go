package fork

import (
	"slices"
	"syscall"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// A step gathers the changes that one call makes to files that have been touched.
type step struct {
	fork *Fork
	now  wire.Time
	record
}

func newStep(f *Fork) *step { return &step{fork: f, now: wire.Now()} }

func (s *step) commit() error { return s.fork.commit(&s.record) }

// change returns a file's next attributes, which are valid until it is called again.
func (s *step) change(n *node) *attributes {
	i := slices.IndexFunc(s.Nodes, func(next state) bool { return next.ID == n.ID })
	if i < 0 {
		i, s.Nodes = len(s.Nodes), append(s.Nodes, n.state)
	}
	s.Nodes[i].Now.Ctime = s.now
	return &s.Nodes[i].Now
}

func (s *step) give(dir *node, name string, n *node) { s.relink(dir, name, n, n.ID, 1) }

func (s *step) take(dir *node, name string, n *node) { s.relink(dir, name, n, 0, -1) }

func (s *step) relink(dir *node, name string, n *node, holder uint32, links int) {
	s.Names = append(s.Names, naming{Dir: dir.ID, Name: name, Node: holder})
	// Some filesystems count no links of directories, and give each 1.
	parent := s.change(dir)
	if parent.Mtime = s.now; n.Now.Mode.IsDir() && dir.Now.Nlink > 1 {
		parent.Nlink = uint32(int(parent.Nlink) + links)
	}
	switch file := s.change(n); {
	case !file.Mode.IsDir():
		file.Nlink = uint32(int(file.Nlink) + links)
	case links < 0:
		file.Nlink = 0
	case n.Origin == fromTask:
		file.Nlink = max(2, n.Now.Nlink)
	default:
		file.Nlink = n.Now.Nlink
	}
}

func (f *Fork) chmod(n *node, perm wire.Mode) error {
	if n.Now.Mode.Type() == wire.Symlink {
		return syscall.ENOTSUP
	}
	n, err := f.keep(n)
	if err != nil {
		return err
	}
	s := newStep(f)
	s.change(n).Mode = n.Now.Mode.Type() | perm.Perm()
	return s.commit()
}

// setTimes takes the file's own content if that is open, since it may have no name left.
func (f *Fork) setTimes(n *node, content *confine.File, atime, mtime *wire.Time) error {
	n, err := f.keep(n)
	if err != nil {
		return err
	}
	if n.ownsContent() {
		if content == nil {
			if content, err = f.layer.OpenRead(contentName(n.ID)); err != nil {
				return err
			}
			defer content.Close()
		}
		return content.SetTimes(atime, mtime)
	}
	s := newStep(f)
	if atime != nil {
		s.change(n).Atime = *atime
	}
	if mtime != nil {
		s.change(n).Mtime = *mtime
	}
	return s.commit()
}
