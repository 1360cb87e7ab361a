package journal

import (
	"cmp"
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

var (
	errFull      = fmt.Errorf("the journal is full: %w", syscall.EDQUOT)
	errOvertaken = errors.New("you changed it during the undo")
)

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
	if err := cmp.Or(r.pay(), r.name(&m.Before.Subject)); err != nil {
		return err
	}
	if err := cmp.Or(r.yield(m.Before.Subject), r.yield(m.Before.Target)); err != nil {
		return err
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

// name finds the path of a file that was moved while it was open. One that is
// still somewhere, and that nothing is known of, could not be put back.
func (r *recorder) name(seen *witness.Sight) error {
	if seen.Path != "" {
		return nil
	}
	if n := r.history.keys[rootedKey{r.root, seen.File.Key}]; n != nil {
		seen.Path = n.path()
	} else if seen.File.Links > 0 {
		return syscall.ESTALE
	}
	return nil
}

// yield keeps an undo away from a file that the owner has changed since it was planned.
func (r *recorder) yield(seen witness.Sight) error {
	s := r.history.lookup(r.root, seen.Path)
	if r.actor != protocol.ActorUndo || s == nil || r.history.knows(r.root, seen) || (s.holder().isDir() && seen.File.Mode.IsDir()) {
		return nil
	}
	return cmp.Or(r.found(r.root, seen, protocol.ActorOwner), errOvertaken)
}

// Opened implements witness.Journal.
func (r *recorder) Opened(seen witness.Sight) error {
	r.turn.Lock()
	defer r.turn.Unlock()
	if err := cmp.Or(r.pay(), r.yield(seen)); err != nil || r.history.knows(r.root, seen) {
		return err
	}
	if !r.hasRoom(1) {
		r.config.Full(r.root.Resource, seen.Path)
		return errFull
	}
	return r.found(r.root, seen, "")
}

func (r *recorder) begin(m *witness.Mutation) error {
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

// Keeps implements witness.Journal.
func (r *recorder) Keeps(key witness.Key) bool {
	r.turn.Lock()
	defer r.turn.Unlock()
	n := r.history.keys[rootedKey{r.root, key}]
	return n != nil && n.links == 0
}
