package tree

// The kernel marks as dead the directory that it has under a name which is removed or replaced,
// whatever the source has there. It refuses all use of that handle for as long as it keeps it.

// Show records that the kernel has n, which may be nil, under dir/name.
func (t *Tree) Show(dir *Node, name string, n *Node) {
	at := claim{dir.ID, name}
	delete(t.shown, at)
	if n != nil && n.dir != nil {
		t.unshow(n)
		t.shown[at], n.dir.shownAt = n, at
	}
}

func (t *Tree) unshow(n *Node) {
	if n.dir != nil && t.shown[n.dir.shownAt] == n {
		delete(t.shown, n.dir.shownAt)
	}
}

// ShownDir returns the directory that the kernel last had under dir/name, or nil.
func (t *Tree) ShownDir(dir *Node, name string) *Node { return t.shown[claim{dir.ID, name}] }

// Bury records that the kernel takes a directory for dead. If the source
// turns out to have it still, the kernel gets it under a new handle.
func (t *Tree) Bury(n *Node) {
	t.unshow(n)
	if n.dir.buried = true; n.Named() {
		t.observer.EntryChanged(n.Place())
	}
}

// renew makes n a file that the kernel has never heard of.
func (t *Tree) renew(n *Node) {
	delete(t.handles, n.Handle)
	t.handle++
	n.Handle, n.lookups = t.handle, 0
}
