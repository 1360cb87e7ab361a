package workspace

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/merge"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// plans are how some staged changes are to be merged into the sources.
type plans struct {
	each []plan
	// refused are the changes that the grants forbid.
	refused positions
}

type plan struct {
	*merge.Plan
	resource string
}

// withPlans calls use with a plan for each resource that has a chosen change. So what one of them refuses changes none.
func (w *Workspace) withPlans(changes []changeset.Change, chosen positions, branch string, use func(plans) error) (err error) {
	var planned plans
	if planned.refused, err = w.refused(changes); err != nil {
		return err
	}
	r := w.config.Record()
	if len(r.Applying) == 0 { // any plans there are those of an apply that is over
		if err := w.remove(mergeDir); err != nil {
			return err
		}
	}
	defer func() { err = errors.Join(err, w.remove(mergeDir)) }()
	for i, resource := range r.Environment.Resources {
		request := w.requestFor(resource, branch)
		var own []changeset.Change
		for position, c := range changes {
			if c.Resource != resource.Name {
				continue
			}
			if own = append(own, c); !planned.refused.has(position) {
				request.All = append(request.All, c)
				if chosen.has(position) {
					request.Chosen = append(request.Chosen, c)
				}
			}
		}
		if len(request.Chosen) == 0 {
			continue
		}
		source, releaseSource, err := export.OpenView(resource.Source, nil)
		if err != nil {
			return err
		}
		defer releaseSource()
		around, releaseAround, err := w.kind().around(i)
		if err != nil {
			return err
		}
		defer releaseAround()
		request.Source, request.Start = source, around.Before(own)
		made, err := merge.New(request)
		if err != nil {
			return err
		}
		planned.each = append(planned.each, plan{made, resource.Name})
	}
	if branch != "" && !slices.ContainsFunc(planned.each, func(p plan) bool { return len(p.Refs) > 0 }) {
		return protocol.Errorf(protocol.InvalidRequest, "nothing was applied, since the task changed nothing that a branch can hold").
			WithHint("a branch takes a directory at the top of a git repository, and files that git does not ignore; apply without one")
	}
	return use(planned)
}

func (w *Workspace) requestFor(resource protocol.Resource, branch string) merge.Request {
	r := w.config.Record()
	return merge.Request{
		Dir: resource.Source, Branch: branch, Scratch: filepath.Join(w.path(mergeDir), resource.Name),
		Tag:     strings.TrimPrefix(r.Snapshots[0].ID, snapshotPrefix),
		Message: "Add what the task of " + r.ID + " left uncommitted", When: r.Snapshots[0].CreatedAt.Time,
		Permitted: func(paths ...string) (permitted []string) {
			_ = w.inspect(func(sources *export.Export) error { // after a failure, none is
				permitted = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !sources.Dir(resource.Name).Permits(export.Effect{Path: path}) })
				return nil
			})
			return permitted
		},
	}
}

// taken returns the chosen changes that the plans deal with.
func (p plans) taken(changes []changeset.Change, chosen positions) positions {
	left := map[changeset.Place]bool{}
	for _, plan := range p.each {
		for _, c := range plan.Left {
			left[changeset.Place{Resource: c.Resource, Path: c.Path}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(chosen), func(i int) bool { return left[changeset.Place{Resource: changes[i].Resource, Path: changes[i].Path}] })
}

func (p plans) preview() (preview protocol.Preview) {
	var files []changeset.Change
	for _, plan := range p.each {
		files = append(files, plan.Files()...)
		preview.Conflicts, preview.Refs = plan.addConflicts(preview.Conflicts, plan.Conflicts()), plan.addRefs(preview.Refs)
	}
	preview.Changes = changeset.Summarize(files)
	return preview
}

func (p plan) addConflicts(earlier, conflicts []protocol.Conflict) []protocol.Conflict {
	all := slices.Clip(earlier)
	for _, conflict := range conflicts {
		// Each apply below a directory that went beside its place meets that conflict again.
		if conflict.Resource = p.resource; !slices.Contains(earlier, conflict) {
			all = append(all, conflict)
		}
	}
	return all
}

func (p plan) addRefs(earlier []protocol.RefChange) []protocol.RefChange {
	all := slices.Clip(earlier)
	for _, ref := range p.Refs[:max(0, min(len(p.Refs), maxListed-len(all)))] {
		ref.Resource = p.resource
		all = append(all, ref)
	}
	return all
}
