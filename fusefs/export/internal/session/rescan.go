package session

import (
	"slices"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
)

// A scan compares a listed directory with its shadow, in one step or several.
type scan struct {
	dir     *file
	listing *listing // nil before the first step
	stamp   confine.Stamp
	names   []string
}

// rescan reports every difference between a listed directory and its shadow.
func (s *Session) rescan(f *file) { s.scanSome(&scan{dir: f}, whole) }

// scanSome reports whether the scan is over.
func (s *Session) scanSome(c *scan, step int) bool {
	f := c.dir
	if f.listing == nil || (c.listing != nil && c.listing != f.listing) {
		return true
	}
	dir, err := s.enter(f)
	if err != nil {
		return true // it has moved, and is rescanned when it turns up
	}
	defer dir.Close()
	if c.listing == nil {
		c.listing, c.stamp = f.listing, f.stamp
		if names, err := dir.Names(); err == nil {
			c.names = withoutUnsent(f.listing, withVanished(f, names))
		}
	}
	names := c.names[:min(step, len(c.names))]
	for _, name := range names {
		_, _ = s.observe(place{f, name}, dir, false)
	}
	if c.names = c.names[len(names):]; len(c.names) > 0 {
		return false
	}
	c.listing.scanned = c.stamp
	return true
}

// withoutUnsent drops the names that a listing has yet to reach, which would pass for the owner's new files.
func withoutUnsent(l *listing, names []string) []string {
	if len(l.rest) == 0 {
		return names
	}
	unsent := make(map[string]bool, len(l.rest))
	for _, name := range l.rest {
		unsent[name] = l.entries[name] == nil
	}
	return slices.DeleteFunc(names, func(name string) bool { return unsent[name] })
}
