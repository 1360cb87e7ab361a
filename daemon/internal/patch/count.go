package patch

import (
	"bufio"
	"io"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Count returns the totals that Stat would print.
func Count(changes []changeset.Change) (size protocol.Size, err error) {
	unread := bufio.NewWriter(io.Discard)
	for _, p := range pairs(changes, Options{}) {
		if err := p.visit(unread, false, func(before, after *blob) error {
			r := rowOf(p, before, after)
			size.Files, size.Insertions, size.Deletions = size.Files+1, size.Insertions+r.added, size.Deletions+r.removed
			return nil
		}); err != nil {
			return size, err
		}
	}
	return size, nil
}
