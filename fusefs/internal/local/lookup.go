package local

import (
	"slices"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/replica"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/tree"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// afterReplica is added to the cookies of local folders, which are listed after the replica's entries.
const afterReplica = 1 << 62

// Lookup finds a name in a directory. A local folder hides whatever the owner gives its name to later.
func (o *Overlay) Lookup(caller replica.Caller, parent uint64, name string) (replica.Info, error) {
	dir := o.holder(parent, name)
	if dir == nil {
		info, err := o.Replica.Lookup(caller, parent, name)
		return o.counted(info), err
	}
	if err := wire.CheckName(name); err != nil {
		return replica.Info{}, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.entry(dir.Child(name)), nil
}

// Forget drops references that the kernel held.
func (o *Overlay) Forget(handle, count uint64) {
	n := o.node(handle)
	if n == nil {
		o.Replica.Forget(handle, count)
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tree.Forget(n, count)
}

// Stat describes a node.
func (o *Overlay) Stat(caller replica.Caller, handle uint64) (replica.Info, error) {
	n := o.node(handle)
	if n == nil {
		info, err := o.Replica.Stat(caller, handle)
		return o.counted(info), err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return replica.Describe(n), nil
}

// counted adds local folders to the link count of the replica's directory, by which programs tell that it has subdirectories.
func (o *Overlay) counted(info replica.Info) replica.Info {
	if info.Mode.IsDir() && info.Nlink > 1 {
		info.Nlink += uint32(len(o.foldersIn(info.Handle)))
	}
	return info
}

// ReadDir passes the entries after cookie to add, until that returns false.
func (o *Overlay) ReadDir(caller replica.Caller, handle, cookie uint64, add func(replica.DirEntry) bool) error {
	if dir := o.node(handle); dir != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		if replica.AddDots(dir, cookie, add) {
			o.list(dir, cookie, 0, add)
		}
		return nil
	}
	if cookie < afterReplica {
		if full, err := o.listReplica(caller, handle, cookie, add); full || err != nil {
			return err
		}
		cookie = afterReplica
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if dir := o.standIns[handle]; dir != nil {
		o.list(dir, cookie-afterReplica, afterReplica, add)
	}
	return nil
}

func (o *Overlay) listReplica(caller replica.Caller, handle, cookie uint64, add func(replica.DirEntry) bool) (full bool, err error) {
	folders := o.foldersIn(handle)
	err = o.Replica.ReadDir(caller, handle, cookie, func(entry replica.DirEntry) bool {
		if slices.ContainsFunc(folders, func(folder tree.Entry) bool { return folder.Name == entry.Name }) {
			return true
		}
		if lookup := entry.Lookup; lookup != nil && entry.Mode.IsDir() {
			entry.Lookup = func() replica.Info { return o.counted(lookup()) }
		}
		full = !add(entry)
		return !full
	})
	return full, err
}

func (o *Overlay) list(dir *tree.Node, after, base uint64, add func(replica.DirEntry) bool) {
	for entry := range dir.Entries(after) {
		n := entry.Node
		lookup := func() replica.Info { return o.entry(n) }
		if !add(replica.DirEntry{Name: entry.Name, Cookie: base + entry.Cookie, Ino: n.ID.Ino, Mode: n.Mode, Lookup: lookup}) {
			return
		}
	}
}
