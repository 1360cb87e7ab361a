package tree_test

import (
	"testing"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/tree"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

type deaf struct{}

func (deaf) NodeChanged(*tree.Node)          {}
func (deaf) EntryChanged(*tree.Node, string) {}
func (deaf) NodeUnnamed(*tree.Node)          {}
func (deaf) NodeDropped(*tree.Node)          {}
func (deaf) NodeReleased(*tree.Node)         {}

// FuzzFacts holds that no delegator can give a directory two places, which a loop would need.
func FuzzFacts(f *testing.F) {
	f.Add([]byte{3, 0, 0, 2, 3, 2, 0, 4, 3, 4, 1, 2, 3, 0, 1, 4, 2, 2, 0, 0})
	id := func(b byte) wire.ID {
		if b%8 == 0 {
			return wire.RootID
		}
		return wire.ID{Ino: uint64(b % 8), Gen: 1}
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		picture := tree.New(tree.Owner{}, deaf{})
		for ; len(script) >= 4; script = script[4:] {
			fact := wire.Fact{Kind: wire.FactListBegin + wire.FactKind(script[0]%5), Dir: id(script[1]), Name: string('a' + rune(script[2]%3)), Errno: "EIO"}
			if b := script[3]; b < 200 {
				fact.Attr = &wire.Attr{ID: id(b), Version: wire.Version(b), Mode: []wire.Mode{wire.Directory, wire.Regular}[b/100]}
			}
			if fact.Valid() {
				picture.Learn(&fact)
			}
		}
		seen := map[*tree.Node]bool{}
		for dirs := []*tree.Node{picture.Root}; len(dirs) > 0; dirs = dirs[1:] {
			if seen[dirs[0]] || !dirs[0].Within(picture.Root) {
				t.Fatalf("%s is out of place", dirs[0].Path())
			}
			seen[dirs[0]] = true
			for entry := range dirs[0].Entries(0) {
				if entry.Node.Mode.IsDir() {
					dirs = append(dirs, entry.Node)
				}
			}
		}
		picture.ListedDirs()
	})
}
