package replica

import (
	"slices"
	"syscall"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/tree"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// Tools that make a folder under a temporary name put only a few markers in it before they rename it.
const (
	maxCededFiles = 16
	maxCededSize  = 64 << 10
)

// A CededFile is one file of a directory that Cede gives away.
type CededFile struct {
	Name    string
	Node    *tree.Node
	Content []byte

	changed wire.Time // its ctime before it was read
}

func (f CededFile) unchangedIn(dir *tree.Node) bool {
	return dir.Child(f.Name) == f.Node && f.Node.Ctime == f.changed
}

// Cede lets take have a directory that the task made, if it holds only a few
// small files of the task's, and fails with EXDEV otherwise. take runs under the
// lock. Once it has succeeded, the source's copy is removed as far as it is unchanged.
func (r *Replica) Cede(caller Caller, parent uint64, name string, take func(from *tree.Tree, dir *tree.Node, files []CededFile) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	above, dir, err := r.admitRemoval(caller, parent, name)
	if err != nil {
		return err
	}
	files, err := r.cedable(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err := r.readCeded(caller, file); err != nil {
			return err
		}
	}
	// Reading has released the lock.
	now, err := r.cedable(dir)
	if err != nil || above.Child(name) != dir || len(now) != len(files) ||
		slices.ContainsFunc(files, func(f CededFile) bool { return !f.unchangedIn(dir) }) {
		return syscall.EXDEV
	}
	if err := take(r.tree, dir, files); err != nil {
		return err
	}
	if !r.removeCeded(caller, above, name, dir, files) {
		r.config.Kernel.InvalidateEntry(parent, name) // the kernel believes that the name has gone
	}
	return nil
}

func (r *Replica) cedable(dir *tree.Node) (files []CededFile, err error) {
	own := func(n *tree.Node) bool { return n.ID.Made() && !n.Protected && r.damage(n) == nil }
	if !own(dir) || !dir.Listed() || dir.HasHidden() {
		return nil, syscall.EXDEV
	}
	for entry := range dir.Entries(0) {
		n := entry.Node
		if len(files) == maxCededFiles || !own(n) || n.Mode.Type() != wire.Regular || n.Nlink != 1 || n.Size > maxCededSize {
			return nil, syscall.EXDEV
		}
		files = append(files, CededFile{Name: entry.Name, Node: n, Content: make([]byte, n.Size), changed: n.Ctime})
	}
	return files, nil
}

// readCeded releases the lock.
func (r *Replica) readCeded(caller Caller, file CededFile) error {
	handle := file.Node.Handle
	r.tree.Remember(file.Node) // the kernel may have forgotten it
	defer r.tree.Forget(file.Node, 1)
	r.mu.Unlock()
	defer r.mu.Lock()
	size, err := r.Read(caller, handle, 0, file.Content)
	if err == nil && size != len(file.Content) {
		return syscall.EXDEV
	}
	return err
}

// removeCeded reports whether all of it could be removed.
func (r *Replica) removeCeded(caller Caller, above *tree.Node, name string, dir *tree.Node, files []CededFile) bool {
	for _, file := range files {
		if _, err := r.admit(caller); err != nil || !file.unchangedIn(dir) ||
			r.submit(caller, &wire.Op{Kind: wire.OpUnlink, File: file.Node.Ref(), Dir: dir.Ref(), Name: file.Name}, r.doubtful(dir)) != nil {
			return false
		}
	}
	if _, err := r.admit(caller); err != nil || above.Child(name) != dir || !dir.Empty() {
		return false
	}
	// This waits, so that a file which the owner has just put there gives a plain refusal and does not halt the queue.
	return r.submit(caller, &wire.Op{Kind: wire.OpRmdir, File: dir.Ref(), Dir: above.Ref(), Name: name}, true) == nil
}
