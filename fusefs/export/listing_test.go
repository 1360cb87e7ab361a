package export_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// crowd is more entries than two steps list.
const crowd = 9000

func newCrowdedRig(t *testing.T) *rig {
	r := newSource(t)
	check(os.RemoveAll(r.path("lent/sub")))
	for i := range crowd {
		check(os.WriteFile(r.path(fmt.Sprint("lent/", i)), nil, 0o644))
	}
	r.lend(protocol.Grants{})
	return r
}

// A rootListing is the root as the facts so far describe it.
type rootListing struct {
	names        map[string]bool
	begins, ends int
}

func (l *rootListing) until(m *rawMount, kind wire.FactKind) {
	m.next(func(f *wire.Fact) bool {
		switch f.Kind {
		case wire.FactListBegin:
			l.names, l.begins = map[string]bool{}, l.begins+1
		case wire.FactListEnd:
			l.ends++
		case wire.FactEntry:
			if l.names[f.Name] = true; f.Attr == nil {
				delete(l.names, f.Name)
			}
		default:
		}
		return f.Kind == kind
	})
}

func (l *rootListing) step(m *rawMount, name string) {
	m.Request(wire.Request{Kind: wire.RequestList, Tag: 1, File: wire.RootID, Name: name, Begun: l.begins > 0})
	l.until(m, wire.FactAnswer)
}

// unsent returns the names that are still to come, the last first.
func (l *rootListing) unsent(r *rig) (names []string) {
	dir := must(os.Open(r.path("lent")))
	defer dir.Close()
	for _, name := range must(dir.Readdirnames(0)) {
		if !l.names[name] {
			names = append([]string{name}, names...)
		}
	}
	return names
}

func TestLargeDirectoryIsListedInSteps(t *testing.T) {
	r := newCrowdedRig(t)
	m := r.rawMount("rw")
	var l rootListing
	l.step(m, "")
	last := l.unsent(r)[0]
	if l.step(m, last); !l.names[last] || l.ends > 0 {
		t.Fatalf("asked for %s: listed %v, with %d ends", last, l.names[last], l.ends)
	}

	// The owner changes both what has been sent and what has not.
	check(os.Remove(r.path("lent/" + l.unsent(r)[0])))
	check(os.Rename(r.path("lent/"+last), r.path("lent/renamed")))
	m.Request(wire.Request{Kind: wire.RequestRefresh, Tag: 1})
	if l.until(m, wire.FactAnswer); l.names[last] || !l.names["renamed"] || l.ends > 0 {
		t.Fatalf("after a rename: old name %v, new name %v, %d ends", l.names[last], l.names["renamed"], l.ends)
	}

	l.step(m, "")
	l.step(m, "") // as a mount may ask before it has seen the end
	if missing := l.unsent(r); len(missing) > 0 || len(l.names) != crowd-1 || l.begins != 1 || l.ends != 1 {
		t.Errorf("%d names, %d missing, %d begins, %d ends", len(l.names), len(missing), l.begins, l.ends)
	}
}

func TestOpEndsAPartialListingFirst(t *testing.T) {
	r := newCrowdedRig(t)
	m := r.rawMount("rw")
	var l rootListing
	l.step(m, "")
	check(m.SendOps([]*wire.Op{{
		Kind: wire.OpMake, Seq: 1, Flags: wire.Awaited, Dir: wire.Ref{ID: wire.RootID}, Name: "new", Mode: wire.Regular | 0o644,
		File: wire.Ref{ID: wire.ID{Ino: wire.MadeInodes + 1}, Version: wire.MadeVersion},
	}}))
	if l.until(m, wire.FactApplied); len(l.names) != crowd || l.ends != 1 {
		t.Errorf("before the acknowledgement: %d names, %d ends", len(l.names), l.ends)
	}
}
