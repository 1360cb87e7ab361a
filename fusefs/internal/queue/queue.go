// Package queue holds a mount's ops, in order, until the source has made them durable.
//
// It does no I/O and no locking.
package queue

import (
	"slices"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/tree"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

const (
	// capacity bounds what is not yet durable. Writers wait beyond it.
	capacity = 64 << 20

	frameWeight = 1 << 20
	// A write below mergeBelow joins the one before it, if they touch.
	mergeBelow = 64 << 10
)

// An Item is an op and what became of it.
type Item struct {
	Op       *wire.Op
	Operands []*tree.Node
	// Settled is set when an awaited op has its result in Err.
	Settled bool
	Err     error
	// Abandoned is set if the caller of an awaited op was killed.
	Abandoned bool
}

// A Queue is empty as its zero value.
type Queue struct {
	items  []*Item
	acked  int // items before this are applied
	sent   int // items before this went out on the current link
	weight int

	seq    uint64
	sealed uint64 // ops up to this went out on some link, and must not change
	epoch  uint32
	ackSeq uint64
}

// Push numbers an op and adds it.
func (q *Queue) Push(op *wire.Op, operands []*tree.Node) *Item {
	q.seq++
	op.Seq, op.Epoch = q.seq, q.epoch
	item := &Item{Op: op, Operands: operands}
	q.items = append(q.items, item)
	q.weight += wire.Weight(op)
	return item
}

// Merge folds an op into the last, if that is unsent and the two can be one: a
// write that continues a write, or a mode or time after another.
func (q *Queue) Merge(op *wire.Op) bool {
	if op.Has(wire.Awaited) || len(q.items) == 0 {
		return false
	}
	last := q.items[len(q.items)-1].Op
	switch {
	case last.Kind != op.Kind || last.Seq <= q.sealed || last.File != op.File:
		return false
	case op.Kind == wire.OpSetAttr && (last.Flags|op.Flags)&^(wire.SetMode|wire.SetAtime|wire.SetMtime) == 0:
		if last.Flags |= op.Flags; op.Has(wire.SetMode) {
			last.Mode = op.Mode
		}
		if op.Has(wire.SetAtime) {
			last.Atime = op.Atime
		}
		if op.Has(wire.SetMtime) {
			last.Mtime = op.Mtime
		}
	case op.Kind == wire.OpWrite && op.Size < mergeBelow && last.Flags == op.Flags && last.Offset+last.Size == op.Offset && last.Size+op.Size <= wire.MaxWrite:
		last.Data, last.Size, last.Stamp = append(last.Data, op.Data...), last.Size+op.Size, op.Stamp
		q.weight += len(op.Data)
	default:
		return false
	}
	return true
}

// Full reports whether writers should wait.
func (q *Queue) Full() bool { return q.weight >= capacity }

// Empty reports whether everything is durable.
func (q *Queue) Empty() bool { return len(q.items) == 0 }

// Depth returns the number and the weight of the ops that are not durable.
func (q *Queue) Depth() (ops, weight int) { return len(q.items), q.weight }

// Epoch is the epoch of the next op.
func (q *Queue) Epoch() uint32 { return q.epoch }

// Acked is the number of the last op whose result is known.
func (q *Queue) Acked() uint64 { return q.ackSeq }

// Unacked counts the ops whose results are not known.
func (q *Queue) Unacked() int { return len(q.items) - q.acked }

// Take returns the next frame of ops to send, which may be empty.
func (q *Queue) Take() []*wire.Op {
	var ops []*wire.Op
	for weight := 0; q.sent < len(q.items) && weight < frameWeight; q.sent++ {
		op := q.items[q.sent].Op
		ops, weight, q.sealed = append(ops, op), weight+wire.Weight(op), max(q.sealed, op.Seq)
	}
	return ops
}

// Rewind makes Take start again from the first op that was not acknowledged.
func (q *Queue) Rewind() { q.sent = q.acked }

// Ack returns the items up to seq that were not acknowledged before.
func (q *Queue) Ack(seq uint64) []*Item {
	from := q.acked
	for q.acked < len(q.items) && q.items[q.acked].Op.Seq <= min(seq, q.sealed) {
		q.ackSeq = q.items[q.acked].Op.Seq
		q.acked++
	}
	q.sent = max(q.sent, q.acked)
	return slices.Clone(q.items[from:q.acked])
}

// Durable removes and returns the acknowledged items up to seq.
func (q *Queue) Durable(seq uint64) []*Item {
	n := 0
	for n < q.acked && q.items[n].Op.Seq <= seq {
		n++
	}
	q.acked, q.sent = q.acked-n, q.sent-n
	return q.remove(0, n)
}

// Halt removes and returns the items from seq on, and starts the epoch after the given one.
func (q *Queue) Halt(seq uint64, epoch uint32) []*Item {
	n := len(q.items)
	for n > 0 && q.items[n-1].Op.Seq >= seq {
		n--
	}
	q.acked, q.sent, q.epoch = min(q.acked, n), min(q.sent, n), epoch+1
	q.sealed = q.seq
	return q.remove(n, len(q.items))
}

func (q *Queue) remove(from, to int) []*Item {
	removed := slices.Clone(q.items[from:to])
	for _, item := range removed {
		q.weight -= wire.Weight(item.Op)
	}
	q.items = slices.Delete(q.items, from, to)
	return removed
}
