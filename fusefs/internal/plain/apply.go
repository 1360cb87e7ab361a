package plain

import (
	"errors"
	"syscall"

	"github.com/pkg/sftp"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// syncWeight is how much the mount may hold before it is made durable, unasked.
const syncWeight = 32 << 20

// applier is the state of the ops.
type applier struct {
	epoch    uint32 // the least that is not behind a late refusal
	durable  uint64 // the last op that the mount need not keep
	weight   int
	unsynced map[*file]bool
	writer   writer
	// unkept is why the server could not close a written file. The next sync fails with it.
	unkept error
}

// SendOps applies ops, one after the other.
func (c *Conn) SendOps(ops []*wire.Op) error {
	released := wire.ReleasedUnused(ops)
	for _, op := range ops {
		c.applyOp(op, released)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeWriter()
	return c.ctx.Err()
}

func (c *Conn) applyOp(op *wire.Op, released map[wire.ID]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if op.Epoch < c.epoch {
		return
	}
	err := c.perform(op, released)
	c.weight += wire.Weight(op)
	durable := err == nil && (op.Kind == wire.OpSync || c.weight > syncWeight)
	if durable {
		if err := c.sync(); err != nil {
			c.halt(c.durable+1, op, err)
			return
		}
	}
	if err != nil && !op.Has(wire.Awaited) {
		c.halt(op.Seq, op, err)
		return
	}
	c.facts.Put(wire.Fact{Kind: wire.FactApplied, Seq: op.Seq, Errno: wire.ErrnoOf(err)}, wire.Fact{Kind: wire.FactSettled, Seq: op.Seq})
	if durable {
		c.durable = op.Seq
		c.facts.Put(wire.Fact{Kind: wire.FactDurable, Seq: op.Seq})
	}
}

// halt has the mount rescue its ops from seq on, and ends the epoch of op.
func (c *Conn) halt(seq uint64, op *wire.Op, cause error) {
	c.epoch = op.Epoch + 1
	c.facts.Put(wire.Fact{Kind: wire.FactHalted, Seq: seq, Epoch: op.Epoch, Errno: wire.ErrnoOf(cause)})
}

func (c *Conn) perform(op *wire.Op, released map[wire.ID]bool) error {
	f := c.files[op.File.ID]
	switch op.Kind {
	case wire.OpWrite:
		return c.write(f, op)
	case wire.OpSetAttr:
		return c.setAttr(f, op)
	case wire.OpSync:
		return nil
	case wire.OpRelease:
		if f != nil && f.pinned != nil {
			c.closeWriter()
			_ = f.pinned.Close()
			f.pinned = nil
		}
		c.drop(f)
		return nil
	case wire.OpAllocate:
		return syscall.ENOTSUP
	default:
		c.closeWriter()
		return c.changeName(f, op, released)
	}
}

func (c *Conn) changeName(f *file, op *wire.Op, released map[wire.ID]bool) error {
	p := place{c.files[op.Dir.ID], op.Name}
	dir, err := c.path(p.dir)
	if err != nil {
		return err
	}
	at := dir + "/" + op.Name
	switch op.Kind {
	case wire.OpMake:
		return c.make(p, at, op)
	case wire.OpLink:
		from, err := c.path(f)
		if err == nil {
			err = c.claim(at, func(client *sftp.Client) error { return client.Link(from, at) })
		}
		if err == nil {
			p.put(f)
			f.Nlink++
		}
		return err
	case wire.OpRename:
		return c.rename(p, at, op, released)
	default:
		return c.remove(p, at, op, released)
	}
}

// claim makes a call that takes a name. SFTP has no EEXIST, so a failure is looked into.
func (c *Conn) claim(at string, call func(*sftp.Client) error) error {
	err := c.try(call)
	if errors.Is(err, syscall.EIO) && c.repeat(func(client *sftp.Client) error {
		_, err := client.Lstat(at)
		return err
	}) == nil {
		return syscall.EEXIST
	}
	return err
}

func (c *Conn) make(p place, at string, op *wire.Op) error {
	f := &file{Attr: wire.Attr{
		ID: op.File.ID, Version: op.File.Version, Mode: op.Mode &^ wire.SetID, Nlink: 1, Size: int64(len(op.Target)), Target: op.Target,
		Atime: op.Stamp, Mtime: op.Stamp, Ctime: op.Stamp,
	}}
	var err error
	switch op.Mode.Type() {
	case wire.Regular:
		err = c.create(f, at, op)
	case wire.Directory:
		if err = c.claim(at, func(client *sftp.Client) error { return client.Mkdir(at) }); err == nil {
			err = c.chmod(at, f.Mode)
		}
	case wire.Symlink:
		err = c.claim(at, func(client *sftp.Client) error { return client.Symlink(op.Target, at) })
	default:
		err = syscall.ENOTSUP
	}
	if err == nil {
		old := p.dir.entries[p.name]
		p.put(f)
		c.files[f.ID] = f
		c.drop(old)
	}
	return err
}

func (c *Conn) remove(p place, at string, op *wire.Op, released map[wire.ID]bool) error {
	f := p.dir.entries[p.name]
	if f == nil || f.ID != op.File.ID {
		return nil // the owner was first
	}
	remove := (*sftp.Client).RemoveDirectory
	if op.Kind == wire.OpUnlink {
		remove = (*sftp.Client).Remove
		c.pin(f, released)
	}
	switch err := c.try(func(client *sftp.Client) error { return remove(client, at) }); {
	case errors.Is(err, syscall.EIO) && op.Kind == wire.OpRmdir:
		return syscall.ENOTEMPTY
	case err != nil && !errors.Is(err, syscall.ENOENT):
		return err
	}
	p.put(nil)
	f.Nlink = uint32(len(f.places))
	c.drop(f)
	return nil
}

func (c *Conn) rename(from place, fromPath string, op *wire.Op, released map[wire.ID]bool) error {
	to := place{c.files[op.NewDir.ID], op.NewName}
	dir, err := c.path(to.dir)
	if err != nil {
		return err
	}
	toPath, f, victim := dir+"/"+to.name, from.dir.entries[from.name], to.dir.entries[to.name]
	switch {
	case op.Has(wire.Exchange):
		err = syscall.EINVAL
	case op.Has(wire.Exclusive):
		err = c.claim(toPath, func(client *sftp.Client) error { return client.Rename(fromPath, toPath) })
	default:
		c.pin(victim, released)
		err = c.try(func(client *sftp.Client) error { return client.PosixRename(fromPath, toPath) })
		if errors.Is(err, syscall.EIO) && victim != nil && victim.Mode.IsDir() {
			err = syscall.ENOTEMPTY
		}
	}
	if err == nil {
		from.put(nil)
		to.put(f)
		c.drop(victim)
	}
	return err
}
