package export_test

import (
	"os"
	"testing"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// The op is sent before the watcher reports the owner's change, and leaves the
// count one lower, just as it would have by removing a name itself.
func TestALinkThatTheOwnerRemovedIsNotTakenForTheOpsDoing(t *testing.T) {
	root := wire.Ref{ID: wire.RootID}
	for name, op := range map[string]wire.Op{
		"unlink": {Kind: wire.OpUnlink, Dir: root, Name: "one"},
		"rename": {Kind: wire.OpRename, Dir: root, Name: "one", NewDir: root, NewName: "moved"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSource(t)
			check(os.WriteFile(r.path("lent/one"), nil, 0o644))
			check(os.Link(r.path("lent/one"), r.path("lent/two")))
			r.lend(protocol.Grants{})
			m := r.rawMount("rw")
			op.File = must(m.list(wire.RootID))["one"]

			check(os.Rename(r.path("outside/secret"), r.path("lent/one")))
			op.Seq, op.Flags = 1, wire.Awaited
			check(m.SendOps([]*wire.Op{&op, {Kind: wire.OpSync, Seq: 2, Flags: wire.Awaited}}))
			links := uint32(2)
			m.next(func(f *wire.Fact) bool {
				if f.Attr != nil && f.Attr.ID == op.File.ID {
					links = f.Attr.Nlink
				}
				return f.Kind == wire.FactApplied && f.Seq == 2
			})
			if links != 1 {
				t.Errorf("the mount is left believing in %d links", links)
			}
		})
	}
}
