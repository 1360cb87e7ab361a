package delegator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// copies reports whether the task is served a private copy of a resource.
func (r *record) copies(resource protocol.Resource) bool {
	return r.Review && r.Transport != protocol.Archive && !r.readOnly(resource)
}

func (r *record) frozen() bool { return slices.ContainsFunc(r.Environment.Resources, r.copies) }

// servedDir returns the directory that holds a resource as the task sees it.
func (l *lease) servedDir(r *record, resource protocol.Resource) string {
	if r.copies(resource) {
		return filepath.Join(l.path(reviewDir), resource.Name)
	}
	return resource.Source
}

// freeze makes a review's copy, and starts the lease's clock again.
func (l *lease) freeze(ctx context.Context) error {
	if r := l.snapshot(); !r.frozen() {
		return nil
	}
	err := l.copySource(ctx)
	switch {
	case err == nil:
		return l.save(func(r *record) {
			r.Unstaged = true
			r.activate()
		})
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	failure := protocol.ErrorOf(fmt.Errorf("cannot copy the workspace for the review: %w", err), protocol.WorkspaceInvalid)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return failure.WithHint("make room in " + l.delegator.config.Home + ", or --hide what the task does not need")
	} else if errors.Is(err, fs.ErrPermission) {
		return failure.WithHint("make it readable, or --hide it")
	}
	return failure
}

func (l *lease) copySource(ctx context.Context) error {
	opened, err := l.openExport(toInspect, nil)
	if err != nil {
		return err
	}
	defer opened.Close()
	r, trees, size := l.snapshot(), map[string]archive.Tree{}, int64(0)
	for _, resource := range r.Environment.Resources {
		if !r.copies(resource) {
			continue
		}
		trees[resource.Name] = opened.Dir(resource.Name)
		if err := archive.Walk(trees[resource.Name], ".", func(_ string, info fs.FileInfo) error {
			if info.Mode().IsRegular() {
				size += info.Size()
			}
			return context.Cause(ctx)
		}); err != nil {
			return err
		}
	}
	base, err := archive.Copy(ctx, l.path(reviewDir), trees, l.meter("copying", size))
	if err != nil {
		return err
	}
	return base.Save(l.path(baseFile))
}

// stageCopy turns the work in a review's copy into a pending snapshot, unless that has been done. Access must have been cut.
func (l *lease) stageCopy(result *protocol.Result) *protocol.Error {
	l.settling.Lock()
	defer l.settling.Unlock()
	if !l.snapshot().Unstaged {
		return nil
	}
	base, err := archive.LoadManifest(l.path(baseFile))
	if err == nil {
		err = archive.PackCopy(l.delegator.ctx, l.path(snapshotFile), l.path(reviewDir), base)
	}
	if err == nil {
		err = l.stage(result, result != nil)
	}
	if err == nil {
		err = l.amend(func(r *record) { r.Unstaged = false })
	}
	if err != nil {
		return protocol.Errorf(protocol.TransportError, "the task's work could not be staged (%v); it is kept in %s", err, l.path(reviewDir)).
			WithHint("mend that, and run \"awcp-mount apply " + l.id + "\"")
	}
	l.tidy()
	return nil
}
