package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	// The journal has all the content of a file up to smallFile, before and after, so
	// that it needs nothing of the source. Of a larger one it saves the blocks that are destroyed.
	smallFile = 4 << 20
	block     = 64 << 10
	maxData   = 4 << 20
	// What is written is not needed for an undo, so it is stored only while the journal is below this, and half its limit.
	maxOptional = 1 << 30

	// The owner's edits of one file are noted this often at most.
	ownerPace = time.Second
)

var errFull = fmt.Errorf("the journal is full: %w", syscall.EDQUOT)

// A recorder is the journal as one actor's gate to one tree sees it.
type recorder struct {
	*Journal
	turn  sync.Locker
	root  Root
	actor protocol.Actor
	// announce, if set, precedes each mutation.
	announce func() error
	// revives, if set, is the node that the next file to be made is.
	revives *node
	// lastSeen is when each of the owner's latest edits was noted.
	lastSeen map[string]time.Time
}

// Witnesses returns what records an actor's changes to each tree.
func (j *Journal) Witnesses(actor protocol.Actor) func(Root) witness.Journal {
	return func(root Root) witness.Journal {
		return &recorder{Journal: j, turn: &j.mu, root: root, actor: actor, lastSeen: map[string]time.Time{}}
	}
}

func (j *Journal) used() int64 { return j.chain.size + j.history.keptBytes }

// hasRoom reports whether size more bytes may be stored. What the owner asks for is always recorded.
func (r *recorder) hasRoom(size int64) bool {
	return r.actor != protocol.ActorTask || size <= r.config.Limit-r.used()
}

// sights numbers the files of a state, in which a new one may appear twice.
func (r *recorder) sights(state witness.State) (subject, target *sight, dirs []*sight) {
	all := make([]*sight, 0, 4)
	add := func(seen witness.Sight) *sight {
		if seen == (witness.Sight{}) {
			return nil
		}
		if i := slices.IndexFunc(all, func(s *sight) bool { return s.file().Key == seen.File.Key }); i >= 0 {
			all = append(all, newSight(seen.Path, all[i].Node, seen.File))
		} else {
			all = append(all, newSight(seen.Path, r.history.identify(r.root, seen), seen.File))
		}
		return all[len(all)-1]
	}
	for _, dir := range state.Dirs {
		dirs = append(dirs, add(dir))
	}
	return add(state.Subject), add(state.Target), dirs
}

// Record implements witness.Journal.
func (r *recorder) Record(m *witness.Mutation, perform func() (witness.State, error)) error {
	r.turn.Lock()
	defer r.turn.Unlock()
	if !r.hasRoom(1) {
		if !r.full {
			r.refuse(m.Op, m.Before.Subject.Path, errFull)
		}
		r.full = true
		r.config.Full(r.root.Resource, m.Before.Subject.Path)
		return errFull
	}
	if err := r.begin(m); err != nil {
		return err
	}
	end := &record{Kind: kindEnd}
	kept, err := r.preserve(m)
	if errors.Is(err, errFull) {
		r.config.Full(r.root.Resource, m.Before.Subject.Path)
	}
	if end.Refused = err != nil; err == nil {
		var after witness.State
		after, err = perform()
		r.history.describeEnd(end, after)
	}
	if end.Kept = kept && err == nil; err != nil {
		if end.Error = err.Error(); kept {
			_ = os.Remove(r.keptPath(r.history.pending.seq))
		}
	}
	r.finish(end)
	return err
}

func (r *recorder) begin(m *witness.Mutation) error {
	if err := r.pay(); err != nil {
		return err
	}
	if r.announce != nil {
		if err := r.announce(); err != nil {
			return err
		}
	}
	begin := &record{Kind: kindBegin, Actor: r.actor, Root: r.root, Op: m.Op, Offset: m.Offset, Size: m.Size}
	begin.Subject, begin.Target, begin.Dirs = r.sights(m.Before)
	if r.revives != nil && m.Op == witness.Create {
		begin.Revives = r.revives.id
	}
	var data []byte
	if r.actor != protocol.ActorUndo && m.Before.Subject.Path != "" && max(m.Before.Subject.File.Size, m.Offset+m.Size) <= smallFile &&
		r.used()+m.Size < min(maxOptional, r.config.Limit/2) {
		data = m.Data
	}
	return r.append(begin, data)
}

func (h *history) describeEnd(end *record, after witness.State) {
	for _, dir := range after.Dirs {
		end.Dirs = append(end.Dirs, newSight("", 0, dir.File))
	}
	if end.Subject = newSight("", 0, after.Subject.File); after.Target.File.Exists() {
		end.Target = newSight("", 0, after.Target.File)
	}
	if m := h.pending; m.Op == witness.Create {
		n := h.nodes[m.Revives]
		if n == nil && after.Subject.File.Mode.IsDir() {
			n = m.subject.slot.directory()
		}
		if end.Subject.Node = h.lastNode + 1; n != nil && n.id != 0 {
			end.Subject.Node = n.id
		}
	}
}

// preserve saves what the pending mutation would destroy, and reports whether it did so by keeping the file.
func (r *recorder) preserve(m *witness.Mutation) (kept bool, err error) {
	pending := r.history.pending
	victim := pending.victim()
	if !victim.regular() || (!pending.removes() && !pending.changesContent()) {
		return false, nil
	}
	base := r.history.base(victim)
	if base == nil {
		return false, nil
	}
	start, end := pending.destroys()
	if size := base.file.Size; size <= smallFile {
		start, end = 0, size
	} else if end = min(end, size); start < end {
		start, end = start-start%block, min(size, end+block-1-(end+block-1)%block)
	}
	gaps := base.extents.gaps(start, end)
	switch {
	case len(gaps) == 0:
		return false, nil
	// A file with another name could go on changing.
	case pending.removes() && victim.links == 1 && r.hasRoom(victim.last().file.Size) && m.Link(r.keptPath(pending.seq)) == nil:
		r.linked.Store(true)
		return true, nil
	case !r.hasRoom(gaps.bytes()):
		return false, errFull
	}
	return false, r.save(m, gaps)
}

func (r *recorder) save(m *witness.Mutation, gaps extents) error {
	file, err := m.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := make([]byte, min(maxData, gaps.bytes()))
	for _, gap := range gaps {
		for offset := gap.start; offset < gap.end; offset += maxData {
			data := buffer[:min(maxData, gap.end-offset)]
			// If the owner has just shortened the file, the rest was not this mutation's to lose.
			n, err := file.ReadAt(data, offset)
			if clear(data[n:]); err != nil && !isEOF(err) {
				return err
			}
			save := &record{Kind: kindSave, Offset: offset, Size: int64(len(data))}
			if allZero(data) {
				data = nil
			}
			if err := r.append(save, data); err != nil {
				return err
			}
		}
	}
	return nil
}

func allZero(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

// Refused implements witness.Journal.
func (r *recorder) Refused(op witness.Op, path string, cause error) {
	r.turn.Lock()
	defer r.turn.Unlock()
	if r.hasRoom(1) {
		r.refuse(op, path, cause)
	}
}

func (r *recorder) refuse(op witness.Op, path string, cause error) {
	// A refusal changes nothing, so it stands whether or not it can be stored.
	_ = r.append(&record{Kind: kindRefusal, Actor: r.actor, Root: r.root, Op: op, Subject: &sight{Path: path}, Error: cause.Error()}, nil)
}

// Saw implements witness.Journal.
func (r *recorder) Saw(seen witness.Sight) {
	r.turn.Lock()
	defer r.turn.Unlock()
	if r.pay() != nil || !r.hasRoom(1) || !r.history.isNews(r.root, seen) {
		return
	}
	n := r.history.lookup(r.root, seen.Path).holder()
	if n != nil && n.key == seen.File.Key && n.last().found && time.Since(r.lastSeen[seen.Path]) < ownerPace {
		return
	}
	if len(r.lastSeen) > 1024 {
		clear(r.lastSeen)
	}
	r.lastSeen[seen.Path] = time.Now()
	_ = r.found(r.root, seen, protocol.ActorOwner) // the next mutation there, or an undo, finds it again
}

// isNews reports whether a sight is of something that the owner has done during the lease, and that is not on record.
func (h *history) isNews(root Root, seen witness.Sight) bool {
	n, file := h.keys[rootedKey{root, seen.File.Key}], seen.File
	switch {
	case h.knows(root, seen):
		return false
	case !file.Exists():
		return true
	case file.Mode.IsDir():
		return !h.lookup(root, seen.Path).holder().isDir()
	}
	// Another name of a file changes with it.
	return file.Ctime >= h.began && (n == nil || n.links == 1 && file.Links == 1 && len(n.names) > 0 || !alike(n.last().file, file))
}

// found records a sight. actor is empty if it only fills a gap in what is known.
func (j *Journal) found(root Root, seen witness.Sight, actor protocol.Actor) error {
	return j.append(&record{Kind: kindFound, Actor: actor, Root: root, Subject: newSight(seen.Path, j.history.identify(root, seen), seen.File)}, nil)
}

// Keeps implements witness.Journal.
func (r *recorder) Keeps(key witness.Key) bool {
	r.turn.Lock()
	defer r.turn.Unlock()
	n := r.history.keys[rootedKey{r.root, key}]
	return n != nil && n.links == 0
}
