package workspace

import (
	"context"
	"fmt"
	"io"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	sentFile     = "sent.zip"
	manifestFile = "base.cbor"
	resultFile   = "snapshot.zip"
)

// packed is a copy that travels to the executor. The task's result comes back as an archive too.
type packed struct{ live }

// A Parcel is a packed workspace on its way.
type Parcel struct {
	Checksum string
	Manifest archive.Manifest
}

// A Narrower leaves some of a resource's files out.
type Narrower func(protocol.Resource, archive.Tree) (archive.Tree, error)

// SentPath is where Pack puts the archive.
func (w *Workspace) SentPath() string { return w.path(sentFile) }

// ResultPath is where the transport must put the task's result before Receive. It is never that of a result which has been received.
func (w *Workspace) ResultPath() string { return w.path(resultName(w.config.Record().Results + 1)) }

// resultName is that of the nth result. A record from before they were counted has 0 for its first.
func resultName(n int) string {
	if n <= 1 {
		return resultFile
	}
	return fmt.Sprintf("snapshot-%d.zip", n)
}

// Pack is Open for a packed workspace. meter returns what is written each byte of content, given their number.
// narrow returns the part of a resource that may travel.
func (w *Workspace) Pack(ctx context.Context, narrow Narrower, meter func(total int64) io.Writer) (parcel Parcel, err error) {
	r := w.config.Record()
	err = w.inspect(func(sources *export.Export) (err error) {
		trees := live{w, &r}.trees(sources)
		for _, resource := range r.Environment.Resources {
			if trees[resource.Name], err = narrow(resource, trees[resource.Name]); err != nil {
				return err
			}
		}
		defaults := copyLimits
		if r.Transport == protocol.Storage { // it is for large trees
			defaults = protocol.Limits{}
		}
		size, err := admit(ctx, trees, r.Limits, defaults)
		if err != nil {
			return err
		}
		if parcel.Manifest, parcel.Checksum, err = archive.Pack(ctx, w.SentPath(), trees, nil, meter(size)); err != nil {
			return protocol.ErrorOf(fmt.Errorf("cannot pack the workspace: %w", err), protocol.WorkspaceInvalid)
		}
		return parcel.Manifest.Save(w.path(manifestFile))
	})
	return parcel, err
}

func (l live) trees(sources *export.Export) map[string]archive.Tree {
	trees := map[string]archive.Tree{}
	for _, resource := range l.record.Environment.Resources {
		trees[resource.Name] = sources.Dir(resource.Name)
	}
	return trees
}

func (p packed) changes(use func([]changeset.Change) error) error {
	return p.readResult(resultName(p.record.Results), true, use)
}

// Sent opens what Pack has made, and describes it.
func (w *Workspace) Sent() (*archive.Archive, archive.Manifest, error) {
	base, err := archive.LoadManifest(w.path(manifestFile))
	if err != nil {
		return nil, nil, err
	}
	sent, err := archive.Open(w.SentPath(), base.Size())
	return sent, base, err
}

func (p packed) around(resource int) (changeset.Tree, func(), error) {
	sent, base, err := p.Sent()
	if err != nil {
		return nil, nil, err
	}
	return sent.Listing(base, p.record.Environment.Resources[resource].Name), func() { sent.Close() }, nil
}

// readResult compares an archive with the manifest of what the task was given, whose content is there if that was sent.
func (l live) readResult(name string, wasSent bool, use func([]changeset.Change) error) error {
	base, err := archive.LoadManifest(l.path(manifestFile))
	if err != nil {
		return err
	}
	var sent *archive.Archive
	if wasSent {
		if sent, err = archive.Open(l.SentPath(), base.Size()); err != nil {
			return err
		}
		defer sent.Close()
	}
	result, err := archive.Open(l.path(name), base.Size())
	if err != nil {
		return err
	}
	defer result.Close()
	changes, err := result.Changes(base, sent, func(resource string) bool {
		i := l.record.index(resource)
		return i >= 0 && !l.record.source(i).ReadOnly
	})
	if err != nil {
		return err
	}
	if wasSent && !l.record.Native {
		base.KeepPrivate(changes)
	}
	return use(changes)
}

// close keeps what was sent while a result may yet come, since that is read against it.
func (p packed) close() error {
	if p.record.Recoverable {
		return nil
	}
	return p.remove(manifestFile, sentFile, resultName(p.record.Results), resultName(p.record.Results+1))
}
