package replica

import (
	"container/list"
	"slices"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/tree"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wake"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/fusefs/xattr"
)

// An EventKind says what someone other than the task has done.
type EventKind uint8

// The kinds of event.
const (
	Created  EventKind = iota + 1
	Replaced           // the name has another file
	Moved
	Removed
	Written
	Touched // only attributes have changed
)

// A Step is a file, with its name in the directory before it. A file that has lost its last name has none.
type Step struct {
	Name   string
	Handle uint64
}

// A Spot is a name in a directory.
type Spot struct {
	// Way leads from the root to the directory, whose handle is Dir.
	Way []Step
	Dir uint64
	// Step has no Handle if the name is free.
	Step
}

// An Event is a change that programs in the mount may be watching for.
type Event struct {
	Kind EventKind
	Mode wire.Mode
	// At has no Name for the root. From is set for Moved.
	At, From Spot
	// Lost are the files that had the name before, have no other, and are known to the kernel.
	Lost []uint64
}

// A subject is a name in a directory, or without a name, the node itself.
type subject struct {
	node *tree.Node
	name string
}

// A difference is all that has happened to a subject since its last event.
type difference struct {
	subject
	was, is *tree.Node   // of a name; was is the first file that left it
	left    []*tree.Node // those that the kernel knew
	written bool         // of a node
	noted   uint64       // when it last grew, as events.notes counts
}

// events holds one difference for each subject, so it cannot outgrow the tree however slowly it is read.
type events struct {
	ready       wake.Signal // nil until someone listens
	order       list.List   // of *difference
	notes       uint64
	differences map[subject]*list.Element
	// departures are by the file that had the name. The tree may have made a new node for it since.
	departures map[wire.ID]*difference
}

// Listen begins to keep events, and returns the signal that there are some.
func (r *Replica) Listen() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events.ready, r.events.differences, r.events.departures = wake.New(), map[subject]*list.Element{}, map[wire.ID]*difference{}
	return r.events.ready
}

func (e *events) find(s subject) *difference {
	if element := e.differences[s]; element != nil {
		return element.Value.(*difference)
	}
	return nil
}

func (e *events) add(d *difference) *difference {
	e.differences[d.subject] = e.order.PushBack(d)
	e.ready.Raise()
	return d
}

func (e *events) remove(d *difference) {
	e.order.Remove(e.differences[d.subject])
	delete(e.differences, d.subject)
	if d.was != nil && e.departures[d.was.ID] == d {
		delete(e.departures, d.was.ID)
	}
}

// noteName follows a change to a name, which was had before.
func (e *events) noteName(dir *tree.Node, name string, was *tree.Node) {
	// A watch keeps its inode in the kernel. What a first listing brings is no change.
	if e.ready == nil || !dir.Known() || (was == nil && !dir.Listed() && !dir.Shows(name)) {
		return
	}
	d := e.find(subject{dir, name})
	if d == nil {
		d = e.add(&difference{subject: subject{dir, name}})
	}
	// A program may have found a file whose arrival it has yet to hear of, so even that one's leaving is news.
	if d.was == nil && was != nil {
		if d.was = was; e.departures[was.ID] == nil {
			e.departures[was.ID] = d
		}
	}
	if was != nil && was.Known() && !slices.Contains(d.left, was) {
		d.left = append(d.left, was)
	}
	e.notes++
	d.is, d.noted = dir.Child(name), e.notes
	// The export reports a removed directory before its entries, and a watch on it ends with its removal.
	for depth := 0; !dir.Named() && e.departures[dir.ID] != nil && depth < len(e.departures); depth++ {
		removal := e.departures[dir.ID]
		e.order.MoveToBack(e.differences[removal.subject])
		dir = removal.node
	}
}

// noteVersion follows a fact that gave n a new version.
func (e *events) noteVersion(n *tree.Node, before *wire.Attr, xattrs xattr.Set, fact *wire.Fact) {
	dir, _ := n.Place()
	if e.ready == nil || (!n.Known() && (dir == nil || !dir.Known())) {
		return
	}
	regular := n.Mode.Type() == wire.Regular
	touched := n.Mode != before.Mode || fact.Xattrs != xattrs || (regular && n.Nlink != before.Nlink)
	// A write whose mtime was put back shows only in the ctime. So does a rename, but that comes as an entry.
	written := regular && (n.Size != before.Size || n.Mtime != before.Mtime || (!touched && fact.Kind == wire.FactChanged && !fact.Unsure))
	if !written && !touched {
		return
	}
	d := e.find(subject{node: n})
	if d == nil {
		d = e.add(&difference{subject: subject{node: n}})
	}
	e.notes++
	d.written, d.noted = d.written || written, e.notes
}

// MarkEvents returns a mark for the events so far, and whether any of them have yet to be taken.
func (r *Replica) MarkEvents() (mark uint64, some bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.events.notes, r.events.order.Len() > 0
}

// DropEvents drops those up to a mark.
func (r *Replica) DropEvents(mark uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for next := r.events.order.Front(); next != nil; {
		d := next.Value.(*difference)
		if next = next.Next(); d.noted <= mark {
			r.events.remove(d)
		}
	}
}

// NextEvent takes the oldest event, other than those that need a file or directory that is busy.
func (r *Replica) NextEvent(busy func(handle uint64) bool) (Event, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for next := r.events.order.Front(); next != nil; {
		d := next.Value.(*difference)
		if next = next.Next(); busy(d.node.Handle) {
			continue
		}
		if d.name == "" {
			if event, ok := r.takeNode(d); ok {
				return event, true
			}
			continue
		}
		if arrival := r.arrivalOf(d.was); arrival != nil {
			d = arrival
		}
		if busy(d.node.Handle) {
			continue
		}
		if event, ok := r.takeName(d); ok {
			return event, true
		}
		next = r.events.order.Front() // the one that led to d is still there
	}
	return Event{}, false
}

// arrivalOf returns the difference of the name that a file has moved to, or nil.
func (r *Replica) arrivalOf(was *tree.Node) *difference {
	if was == nil {
		return nil
	}
	if n := r.tree.ByID(was.ID); n != nil && n.Named() {
		return r.events.find(subjectOf(n))
	}
	return nil
}

func subjectOf(n *tree.Node) subject {
	dir, name := n.Place()
	return subject{dir, name}
}

func (r *Replica) takeNode(d *difference) (Event, bool) {
	r.events.remove(d)
	n, event := d.node, Event{Kind: Touched, Mode: d.node.Mode}
	if d.written {
		event.Kind = Written
	}
	if n == r.tree.Root {
		event.At.Handle = n.Handle
		return event, true
	}
	at := subjectOf(n)
	event.At = r.spot(at)
	return event, at.node.Child(at.name) == n
}

func (r *Replica) takeName(d *difference) (Event, bool) {
	r.events.remove(d)
	// If the task has changed the name since, that raised events of its own.
	if !d.node.Known() || d.node.Child(d.name) != d.is || (d.was == nil && d.is == nil) {
		return Event{}, false
	}
	event := Event{At: r.spot(d.subject)}
	for _, n := range d.left {
		if n.Known() && !n.Named() {
			event.Lost = append(event.Lost, n.Handle)
		}
	}
	if d.is == nil {
		event.Kind, event.Mode = Removed, d.was.Mode
		return event, true
	}
	event.Mode = d.is.Mode
	switch from := r.events.departures[d.is.ID]; {
	case from != nil && from.node.Known() && from.is != d.is:
		delete(r.events.departures, d.is.ID)
		event.Kind, event.From, from.was = Moved, r.spot(from.subject), nil
	case d.was != nil:
		event.Kind = Replaced
	default:
		event.Kind = Created
	}
	return event, true
}

func (r *Replica) spot(s subject) Spot {
	spot := Spot{Way: r.wayTo(s.node), Dir: s.node.Handle, Step: Step{Name: s.name}}
	if n := s.node.Child(s.name); n != nil {
		spot.Handle = n.Handle
	}
	return spot
}

func (r *Replica) wayTo(n *tree.Node) (way []Step) {
	const maxDepth = 1 << 12 // names that are gone can form a loop
	for n != nil && n != r.tree.Root && len(way) < maxDepth {
		dir, name := n.Place()
		if !n.Named() {
			name = ""
		}
		way, n = append(way, Step{name, n.Handle}), dir
	}
	slices.Reverse(way)
	return way
}
