// Package watch gathers hints that something in a directory has changed.
package watch

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wake"
)

const (
	// maxHints bounds memory while nobody takes them. Past it, all must be rescanned.
	maxHints = 1 << 17

	flushLimit = time.Second
)

// A Hint says what happened to a path, beyond that it needs a fresh look.
type Hint uint8

// Hints combine.
const (
	Written  Hint = 1 << iota // its content was written
	Departed                  // it was renamed or removed, which ends a watch on it
)

// A Batch holds the hints gathered since the last one.
type Batch struct {
	Hints map[string]Hint
	// Lost is set if events were dropped, so that no watch can be trusted.
	Lost bool
}

// A Watcher watches single directories, within a budget. Ready may be used
// from any goroutine; the other methods need one caller at a time.
type Watcher struct {
	notify   *fsnotify.Watcher // nil if none was to be had; nothing is watched then
	told     bool
	instance allowance
	budget   allowance
	costs    map[string]int
	cookie   string
	flushed  wake.Signal
	ready    wake.Signal
	done     chan struct{}

	mu    sync.Mutex
	batch Batch
}

// New returns a Watcher that keeps a file of its own in scratch. With a budget
// of zero it draws on the process's share of the system's limit.
func New(scratch string, budget int) (*Watcher, error) {
	watches, instances := systemShare()
	w := &Watcher{
		instance: allowance{instances, &instancesTaken}, budget: allowance{watches, &watchesTaken},
		costs: map[string]int{}, cookie: filepath.Join(scratch, "cookie"),
		flushed: wake.New(), ready: wake.New(), done: make(chan struct{}),
	}
	if budget != 0 {
		w.budget = allowance{budget, new(atomic.Int64)}
	}
	if err := os.WriteFile(w.cookie, nil, 0o600); err != nil {
		return nil, err
	}
	if w.notify = w.open(); w.notify == nil {
		w.budget.limit = 0
		close(w.done)
	} else {
		go w.gather()
	}
	return w, nil
}

// NewTold returns a Watcher that watches nothing itself, and takes every directory for watched. Its hints come from Tell.
func NewTold() *Watcher {
	w := &Watcher{told: true, budget: allowance{1, new(atomic.Int64)}, ready: wake.New(), done: make(chan struct{})}
	close(w.done)
	return w
}

// Tell gives a hint. It may be called from any goroutine.
func (w *Watcher) Tell(path string, written bool) {
	event := fsnotify.Event{Name: path}
	if written {
		event.Op = fsnotify.Write
	}
	w.note(event)
	w.ready.Raise()
}

func (w *Watcher) open() *fsnotify.Watcher {
	if !w.instance.take(1) {
		return nil
	}
	if notify, err := fsnotify.NewWatcher(); err == nil {
		if notify.Add(w.cookie) == nil {
			return notify
		}
		_ = notify.Close()
	}
	w.instance.giveBack(1)
	return nil
}

// Close stops watching.
func (w *Watcher) Close() {
	if w.notify != nil {
		_ = w.notify.Close()
	}
	for _, cost := range w.costs {
		w.budget.giveBack(cost)
	}
	clear(w.costs)
	<-w.done
}

// Add starts watching a directory, and reports whether it could.
func (w *Watcher) Add(dir string) bool {
	if w.told {
		return true
	}
	cost := costOf(dir)
	if !w.budget.take(cost) {
		return false
	}
	if w.notify.Add(dir) != nil {
		w.budget.giveBack(cost)
		return false
	}
	w.costs[dir] += cost
	return true
}

// Remove ends a watch that Add started.
func (w *Watcher) Remove(dir string) {
	if w.told {
		return
	}
	_ = w.notify.Remove(dir) // the library drops the watch of a moved directory by itself
	w.budget.giveBack(w.costs[dir])
	delete(w.costs, dir)
}

// Spent reports whether the budget is used up.
func (w *Watcher) Spent() bool { return w.budget.spent() }

// Ready receives when there are hints to take.
func (w *Watcher) Ready() <-chan struct{} { return w.ready }

// Take returns the hints for every change made before the call.
func (w *Watcher) Take() Batch {
	whole := w.flush()
	w.mu.Lock()
	defer w.mu.Unlock()
	batch := w.batch
	batch.Lost = batch.Lost || !whole
	w.batch = Batch{}
	return batch
}

// flush touches the cookie and waits for that event. Events arrive in order, so
// all earlier ones have been gathered by then.
func (w *Watcher) flush() bool {
	if w.notify == nil {
		return true
	}
	select {
	case <-w.flushed:
	default:
	}
	if os.Chmod(w.cookie, 0o600) != nil {
		return false
	}
	select {
	case <-w.flushed:
		return true
	case <-time.After(flushLimit):
		return false
	}
}

func (w *Watcher) gather() {
	defer close(w.done)
	defer w.instance.giveBack(1)
	for {
		select {
		case event, open := <-w.notify.Events:
			if !open {
				return
			}
			if event.Name == w.cookie {
				w.flushed.Raise()
				continue
			}
			w.note(event)
		case err, open := <-w.notify.Errors:
			if !open {
				return
			}
			if !losesEvents(err) {
				continue
			}
			w.mu.Lock()
			w.batch = Batch{Lost: true}
			w.mu.Unlock()
			w.flushed.Raise() // the cookie's event may be among the lost
		}
		w.ready.Raise()
	}
}

func (w *Watcher) note(event fsnotify.Event) {
	var hint Hint
	// A file made within a clock tick of the last one's birth can have its inode and all its times.
	if event.Has(fsnotify.Write | fsnotify.Create) {
		hint |= Written
	}
	if event.Has(fsnotify.Rename | fsnotify.Remove) {
		hint |= Departed
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.batch.Hints) >= maxHints {
		w.batch = Batch{Lost: true}
	}
	if w.batch.Hints == nil {
		w.batch.Hints = map[string]Hint{}
	}
	w.batch.Hints[event.Name] |= hint
}
