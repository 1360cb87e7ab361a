// Package watch gathers hints that something in a directory has changed.
package watch

import (
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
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
	notify  *fsnotify.Watcher // nil if the system refused one; nothing is watched then
	budget  int
	costs   map[string]int
	cookie  string
	flushed chan struct{}
	ready   chan struct{}
	done    chan struct{}

	mu    sync.Mutex
	batch Batch
}

// New returns a Watcher that keeps a file of its own in scratch. A budget of
// zero takes a fair share of the system's limit.
func New(scratch string, budget int) (*Watcher, error) {
	if budget == 0 {
		budget = systemShare()
	}
	w := &Watcher{
		budget: budget, costs: map[string]int{}, cookie: filepath.Join(scratch, "cookie"),
		flushed: make(chan struct{}, 1), ready: make(chan struct{}, 1), done: make(chan struct{}),
	}
	if err := os.WriteFile(w.cookie, nil, 0o600); err != nil {
		return nil, err
	}
	if notify, err := fsnotify.NewWatcher(); err == nil {
		if notify.Add(w.cookie) == nil {
			w.notify = notify
			go w.gather()
			return w, nil
		}
		_ = notify.Close()
	}
	w.budget = 0
	close(w.done)
	return w, nil
}

// Close stops watching.
func (w *Watcher) Close() {
	if w.notify != nil {
		_ = w.notify.Close()
	}
	<-w.done
}

// Add starts watching a directory, and reports whether it could.
func (w *Watcher) Add(dir string) bool {
	cost := costOf(dir)
	if cost > w.budget || w.notify.Add(dir) != nil {
		return false
	}
	w.budget -= cost
	w.costs[dir] += cost
	return true
}

// Remove ends a watch that Add started.
func (w *Watcher) Remove(dir string) {
	_ = w.notify.Remove(dir) // the library drops the watch of a moved directory by itself
	w.budget += w.costs[dir]
	delete(w.costs, dir)
}

// Spent reports whether the budget is used up.
func (w *Watcher) Spent() bool { return w.budget <= 0 }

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
	for {
		select {
		case event, open := <-w.notify.Events:
			if !open {
				return
			}
			if event.Name == w.cookie {
				signal(w.flushed)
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
			signal(w.flushed) // the cookie's event may be among the lost
		}
		signal(w.ready)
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

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
