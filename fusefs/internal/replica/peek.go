package replica

// These serve the package replay. None of them waits for the source.

// Peek is Lookup among what the tree has already.
func (r *Replica) Peek(parent uint64, name string) Info {
	r.mu.Lock()
	defer r.mu.Unlock()
	dir := r.tree.ByHandle(parent)
	if dir == nil || !dir.Mode.IsDir() || dir.Child(name) == nil {
		return Info{}
	}
	return r.entry(dir, name, dir.Child(name))
}

// Holder returns the handle of the file that has a name, if any, and whether that is a directory which the kernel knows.
func (r *Replica) Holder(parent uint64, name string) (handle uint64, knownDir bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if dir := r.tree.ByHandle(parent); dir != nil && dir.Mode.IsDir() {
		if n := dir.Child(name); n != nil {
			return n.Handle, n.Mode.IsDir() && n.Known()
		}
	}
	return 0, false
}

// Recall counts another reference to a node that the kernel knows, and describes it.
// It refuses a directory that has a name, which the kernel would move to wherever it was found.
func (r *Replica) Recall(handle uint64) Info {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.tree.ByHandle(handle)
	if n == nil || (n.Mode.IsDir() && n.Named()) {
		return Info{}
	}
	r.tree.Remember(n)
	return infoOf(n)
}

// WayNow returns a Spot's Way as it is by now. It is empty if the directory is the root, or has been forgotten.
func (r *Replica) WayNow(dir uint64) []Step {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.wayTo(r.tree.ByHandle(dir))
}

// Current describes a node that the kernel knows.
func (r *Replica) Current(handle uint64) Info {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.tree.ByHandle(handle); n != nil {
		return infoOf(n)
	}
	return Info{}
}
