package session

import (
	"path"
	"slices"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

const (
	// treeBudget is how many files are listed without being asked for.
	treeBudget = 250_000
	// walkStep is about how many entries one step of the walk lists.
	walkStep = 1024
)

// list sends a directory's entries, and returns how many there are.
func (s *Session) list(f *file, dir *confine.Dir) (int, error) {
	s.track(f, dir)
	names, err := dir.Names()
	if err != nil {
		s.unlist(f, err)
		return 0, err
	}
	s.emit(wire.Fact{Kind: wire.FactListBegin, Dir: f.id})
	if f.listing.veiled = s.gate.Grant != nil && s.gate.Grant.Wary(dir.Path); f.listing.veiled {
		s.emit(wire.Fact{Kind: wire.FactVeiled, Dir: f.id})
	}
	for _, name := range withVanished(f, names) {
		seen, err := s.look(place{f, name}, dir)
		if err != nil || seen.file == nil {
			continue
		}
		seen.file.notice(seen.stat, false)
		s.emit(wire.Fact{Kind: wire.FactEntry, Dir: f.id, Name: name, Attr: seen.attr()})
	}
	s.emit(wire.Fact{Kind: wire.FactListEnd, Dir: f.id})
	return len(names), nil
}

// track starts to follow a directory. That must come before reading it.
func (s *Session) track(f *file, dir *confine.Dir) {
	if f.listing == nil {
		f.listing = &listing{entries: map[string]*file{}}
		s.watch(f, dir.Path)
	}
}

// withVanished returns names, and after them the shadow's names that are not among them.
func withVanished(f *file, names []string) []string {
	kept := 0
	for _, name := range names {
		if f.listing.entries[name] != nil {
			kept++
		}
	}
	if kept == len(f.listing.entries) {
		return names
	}
	sorted := slices.Sorted(slices.Values(names))
	for name := range f.listing.entries {
		if _, found := slices.BinarySearch(sorted, name); !found {
			names = append(names, name)
		}
	}
	return names
}

// rescan reports every difference between a listed directory and its shadow.
func (s *Session) rescan(f *file) {
	if f.listing == nil {
		return
	}
	dir, err := s.enter(f)
	if err != nil {
		return // it has moved, and is rescanned when it turns up
	}
	defer dir.Close()
	f.listing.scanned = f.stamp
	names, err := dir.Names()
	if err != nil {
		return
	}
	for _, name := range withVanished(f, names) {
		_, _ = s.observe(place{f, name}, dir, false)
	}
}

// unlist stops following a directory, and lets go of its entries.
func (s *Session) unlist(f *file, why error) {
	if f.listing == nil {
		return
	}
	s.unwatch(f)
	for name := range f.listing.entries {
		s.put(place{f, name}, nil)
	}
	f.listing = nil
	s.emit(wire.Fact{Kind: wire.FactUnlisted, Dir: f.id, Errno: wire.ErrnoOf(why)})
}

func (s *Session) watch(f *file, rel string) {
	watchPath := path.Join(s.gate.Root.Location(), rel)
	// The directory that was there before has gone, though we have yet to hear.
	if former := s.watched[watchPath]; former != nil {
		s.unwatch(former)
		s.moved = append(s.moved, former)
	}
	if s.watcher.Add(watchPath) {
		f.listing.watchPath, s.watched[watchPath] = watchPath, f
	} else {
		s.polled[f] = true
	}
}

func (s *Session) unwatch(f *file) {
	if watchPath := f.listing.watchPath; watchPath != "" {
		s.watcher.Remove(watchPath)
		delete(s.watched, watchPath)
		f.listing.watchPath = ""
	}
	delete(s.polled, f)
}

// rewatchMoved renews the watches under every directory that has moved, since
// fsnotify knows a watch by its path. It then rescans to cover the gap.
func (s *Session) rewatchMoved() {
	for len(s.moved) > 0 {
		var dirs []*file
		taken := map[*file]bool{}
		for _, top := range s.moved {
			if taken[top] {
				continue
			}
			for _, f := range subtree(top) {
				if !taken[f] {
					taken[f] = true
					dirs = append(dirs, f)
					s.unwatch(f)
				}
			}
		}
		s.moved = nil
		for _, f := range dirs {
			if rel, ok := s.path(f); ok {
				s.watch(f, rel)
			}
		}
		for _, f := range dirs {
			s.rescan(f)
		}
	}
}

// walk lists about walkStep entries of the directories not yet listed, nearest
// first to whatever was listed on demand or appeared last. It reports whether
// there may be more to list within the budget.
func (s *Session) walk() bool {
	return s.walkFrom(&s.frontier)
}

func (s *Session) walkFrom(queue *[]*file) bool {
	*queue = append(s.takeFresh(), *queue...)
	for listed := 0; listed < walkStep; {
		if len(*queue) == 0 || len(s.files) >= treeBudget {
			return false
		}
		f := (*queue)[0]
		*queue = (*queue)[1:]
		if f.listing != nil {
			continue
		}
		if dir, err := s.enter(f); err == nil {
			n, _ := s.list(f, dir)
			dir.Close()
			listed += 1 + n
			*queue = append(*queue, s.takeFresh()...)
		}
	}
	return true
}

// walkFresh lists the directories that have just appeared, and leaves what one
// step cannot reach to the walk.
func (s *Session) walkFresh() {
	var queue []*file
	if len(s.fresh) > 0 && s.walkFrom(&queue) {
		s.frontier = append(s.frontier, queue...)
	}
}

func (s *Session) takeFresh() []*file {
	fresh := s.fresh
	s.fresh = nil
	return fresh
}
