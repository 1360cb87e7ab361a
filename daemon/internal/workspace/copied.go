package workspace

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	copyDir = "review"
	// packedCopyFile is the result of a copy that had not been packed. A resultFile beside it may be half written.
	packedCopyFile = "review.zip"
)

// copied is a review in a record of layout 0: a whole copy of each writable resource, with a manifest of how it began.
type copied struct{ live }

func (c copied) open(context.Context, Progress) error {
	if !c.record.Unstaged {
		return protocol.Errorf(protocol.SetupFailed, "the daemon stopped before the review's copy was whole").WithHint("lend it again")
	}
	return nil
}

func (c copied) place(i int) (export.Resource, bool) {
	at := c.record.source(i)
	if !at.ReadOnly {
		at.Dir = filepath.Join(c.path(copyDir), at.Name)
	}
	return at, !at.ReadOnly
}

func (c copied) changes(use func([]changeset.Change) error) error {
	switch {
	case c.record.Unstaged:
		if err := c.pack(); err != nil {
			return err
		}
		return c.readResult(packedCopyFile, false, use)
	case c.record.Pending():
		return c.readResult(resultFile, false, use)
	}
	return use(nil)
}

func (c copied) pack() error {
	if paths.Exists(c.path(packedCopyFile)) {
		return nil
	}
	base, err := archive.LoadManifest(c.path(manifestFile))
	if err == nil {
		err = cmp.Or(archive.PackCopy(context.Background(), c.ResultPath(), c.path(copyDir), base), archive.Sync(c.ResultPath()))
	}
	if err != nil {
		return err
	}
	return os.Rename(c.ResultPath(), c.path(packedCopyFile))
}

func (c copied) close() error { return c.remove(manifestFile, resultFile, packedCopyFile, copyDir) }
