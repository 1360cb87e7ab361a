package replica

import (
	"cmp"
	"slices"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/cache"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/queue"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/tree"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// learn takes in a frame of facts.
func (r *Replica) learn(facts []wire.Fact) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.wake()
	for i := range facts {
		switch fact := &facts[i]; fact.Kind {
		case wire.FactWelcome:
			r.welcome(*fact.Terms)
		case wire.FactApplied:
			r.applied(fact)
		case wire.FactSettled:
			r.settle(fact.Seq)
		case wire.FactDurable:
			r.durable(fact.Seq)
		case wire.FactHalted:
			r.halt(fact)
		case wire.FactAnswer:
			r.answered(fact)
		case wire.FactFlush:
			r.flush(fact.Seq)
		case wire.FactEnding:
			r.announce(ErrEnding)
		default:
			n := r.tree.Learn(fact)
			if n != nil && fact.Data != nil && int64(len(fact.Data)) == n.Size && n.Size <= cache.BlockSize {
				r.cache.Put(n.ID, fact.Data)
			}
		}
	}
}

func (r *Replica) answered(fact *wire.Fact) {
	q := r.questions[fact.Seq]
	if q == nil {
		return
	}
	delete(r.questions, fact.Seq)
	answer := *fact // not the whole frame
	if q.answer = &answer; q.then != nil {
		q.then(q.answer)
	}
}

// applied takes an acknowledgement. An awaited op has its effect only now, so
// that it falls between the same facts as it did at the source.
func (r *Replica) applied(fact *wire.Fact) {
	for _, item := range r.queue.Ack(fact.Seq) {
		op := item.Op
		r.tree.Ack(op)
		if !op.Has(wire.Awaited) {
			continue
		}
		if op.Seq == fact.Seq {
			item.Err = fact.Errno.Err()
		}
		if item.Err == nil {
			r.takeLateEffect(op)
		}
		if item.Err == nil && op.Kind == wire.OpSync {
			r.durable(op.Seq)
		}
		if item.Abandoned {
			r.invalidateEffect(item)
		}
		r.unsettled = append(r.unsettled, item)
	}
}

// takeLateEffect is takeEffect for an op whose names the owner may have given
// to other files while it waited. The source has moved those, and removed none.
func (r *Replica) takeLateEffect(op *wire.Op) {
	at := func(dir wire.Ref, name string) wire.Ref { return r.tree.ByID(dir.ID).Child(name).Ref() }
	switch op.Kind {
	case wire.OpUnlink, wire.OpRmdir:
		if at(op.Dir, op.Name).ID != op.File.ID {
			return
		}
	case wire.OpRename:
		done := *op
		done.File, done.Other = cmp.Or(at(op.Dir, op.Name), op.File), at(op.NewDir, op.NewName)
		if op = &done; done.File.ID == done.Other.ID {
			return
		}
		for _, n := range r.tree.Operands(op) {
			r.tree.Hold(n)
			defer r.tree.Unhold(n)
		}
	default:
	}
	r.takeEffect(op)
}

func (r *Replica) durable(seq uint64) {
	for _, item := range r.queue.Durable(seq) {
		r.unhold(item)
		r.spares.reclaim(item.Op)
	}
}

// settle lets the callers of acknowledged ops go on.
func (r *Replica) settle(seq uint64) {
	r.unsettled = slices.DeleteFunc(r.unsettled, func(item *queue.Item) bool {
		item.Settled = item.Op.Seq <= seq
		return item.Settled
	})
}

// invalidateEffect tells the kernel of an op that it believes to have failed.
func (r *Replica) invalidateEffect(item *queue.Item) {
	for _, n := range item.Operands {
		if n.ID == item.Op.Dir.ID {
			observer{r}.EntryChanged(n, item.Op.Name)
		}
		if n.ID == item.Op.NewDir.ID {
			observer{r}.EntryChanged(n, item.Op.NewName)
		}
		if n.Known() {
			r.config.Kernel.InvalidateNode(n.Handle)
		}
	}
}

// observer passes the tree's news on to the cache, the kernel and the queue.
type observer struct{ *Replica }

func (o observer) NodeChanged(n *tree.Node) {
	o.cache.Drop(n.ID)
	if n.Known() {
		o.config.Kernel.InvalidateNode(n.Handle)
	}
}

func (o observer) NodeUnnamed(n *tree.Node) {
	if n.Known() {
		o.config.Kernel.InvalidateAttr(n.Handle)
	}
}

func (o observer) EntryChanged(dir *tree.Node, name string) {
	child := dir.Child(name)
	if child != nil {
		delete(o.gone, child)
	}
	if dir.Shows(name) {
		o.config.Kernel.InvalidateEntry(dir.Handle, name)
	}
	if child == nil || !child.Mode.IsDir() || !dir.Within(o.tree.Root) {
		return
	}
	if child.Known() {
		o.config.Kernel.InvalidateNode(child.Handle) // its listing has the old parent as ".."
	}
	// Until the kernel finds a directory again, getcwd fails inside it. A task can
	// enter a new one before the invalidation of its name has been sent.
	if child.Known() || dir.Shows(name) {
		o.config.Kernel.Revisit(dir.Handle, child.Handle, child.Path())
	}
}

func (o observer) NodeDropped(n *tree.Node) {
	o.cache.Drop(n.ID)
	delete(o.damaged, n)
	delete(o.spurned, n)
	delete(o.gone, n)
}

func (o observer) NodeReleased(n *tree.Node) {
	o.cache.Drop(n.ID)
	o.release(n.ID)
}

// release never waits, because FORGET must not.
func (r *Replica) release(id wire.ID) {
	if !r.sealed {
		r.queue.Push(&wire.Op{Kind: wire.OpRelease, File: wire.Ref{ID: id}}, nil)
		r.opsQueued.Raise()
	}
}
