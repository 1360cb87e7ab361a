package workspace

import (
	"context"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// live is the source itself. The other kinds build on it.
type live struct {
	*Workspace
	record *Record
}

func (l live) open(ctx context.Context, _ Progress) error {
	if l.record.Limits == (protocol.Limits{}) {
		return nil
	}
	return l.inspect(func(sources *export.Export) error {
		_, err := admit(ctx, l.trees(sources), l.record.Limits, protocol.Limits{})
		return err
	})
}

func (l live) place(resource int) (export.Resource, bool) { return l.record.source(resource), false }

// changes has none, since they are at the source already.
func (live) changes(use func([]changeset.Change) error) error { return use(nil) }

func (l live) around(resource int) (changeset.Tree, func(), error) {
	return treeAt(l.record.source(resource))
}

func treeAt(at export.Resource) (changeset.Tree, func(), error) {
	view, release, err := export.OpenView(at.Dir, at.Fork)
	return changeset.TreeOf(view), release, err
}

func (live) close() error { return nil }
