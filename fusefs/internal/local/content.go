package local

import (
	"github.com/awcp-mount/awcp-mount/fusefs/internal/replica"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// The disk is used without the lock. The kernel lets only one call at a time change a file's size.

// Read fills into from a file, and returns how much there was.
func (o *Overlay) Read(caller replica.Caller, handle uint64, offset int64, into []byte) (int, error) {
	n := o.node(handle)
	if n == nil {
		return o.Replica.Read(caller, handle, offset, into)
	}
	o.mu.Lock()
	size := min(int64(len(into)), n.Size-offset)
	o.mu.Unlock()
	if size <= 0 {
		return 0, nil
	}
	return o.disk.read(handle, offset, into[:size])
}

// Write writes data. Nobody else changes a local file, so the kernel's offset is right for an append too.
func (o *Overlay) Write(caller replica.Caller, handle uint64, offset int64, data []byte, kind replica.WriteKind) error {
	n := o.node(handle)
	if n == nil {
		return o.Replica.Write(caller, handle, offset, data, kind)
	}
	written, err := o.disk.write(handle, offset, data)
	if written > 0 {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.apply(&wire.Op{Kind: wire.OpWrite, File: n.Ref(), Offset: offset, Size: int64(written)})
	}
	return err
}

// SetAttr changes a node's attributes.
func (o *Overlay) SetAttr(caller replica.Caller, handle uint64, change replica.Change) (replica.Info, error) {
	n := o.node(handle)
	if n == nil {
		info, err := o.Replica.SetAttr(caller, handle, change)
		return o.counted(info), err
	}
	if change.Size != nil {
		if err := o.disk.truncate(handle, *change.Size); err != nil {
			return replica.Info{}, err
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	change.Apply(o.tree, n)
	return replica.Describe(n), nil
}

// Allocate is fallocate.
func (o *Overlay) Allocate(caller replica.Caller, handle uint64, offset, size int64, flags wire.Flags) error {
	n := o.node(handle)
	if n == nil {
		return o.Replica.Allocate(caller, handle, offset, size, flags)
	}
	if err := o.disk.allocate(handle, offset, size, flags); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.apply(&wire.Op{Kind: wire.OpAllocate, Flags: flags, File: n.Ref(), Offset: offset, Size: size})
	return nil
}

// Sync has nothing to do for a local file, which would not outlive a crash anyway.
func (o *Overlay) Sync(caller replica.Caller, handle uint64) error {
	if o.node(handle) == nil {
		return o.Replica.Sync(caller, handle)
	}
	return nil
}
