package changeset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// ErrApplied reports that a directory is as the changes would leave it.
var ErrApplied = errors.New("the directory already matches the result")

// A Mismatch lists the ways in which a directory is not as the task found it.
type Mismatch []string

func (m Mismatch) Error() string {
	const shown = 5
	if len(m) > shown {
		return fmt.Sprintf("%s, and %d more", strings.Join(m[:shown], ", "), len(m)-shown)
	}
	return strings.Join(m, ", ")
}

// Check returns the Mismatch or the ErrApplied that Apply would with Refuse, and changes nothing.
func Check(ctx context.Context, target Target, changes []Change) error {
	a := newApplier(target, changes, Refuse, "")
	err := a.enterAll(ctx)
	if err == nil {
		err = a.checkStart(ctx)
	}
	return errors.Join(err, a.leave())
}

func before(c Change) *File { return c.Before }

func after(c Change) *File { return c.After }

func (a *applier) checkStart(ctx context.Context) error {
	if a.policy != Refuse {
		return nil
	}
	wrong, err := a.mismatches(ctx, before)
	if err != nil || len(wrong) == 0 {
		return err
	}
	if left, err := a.mismatches(ctx, after); err == nil && len(left) == 0 {
		return ErrApplied
	}
	return wrong
}

// mismatches compares the target with one side of the changes.
func (a *applier) mismatches(ctx context.Context, side func(Change) *File) (wrong Mismatch, err error) {
	note := func(rel, problem string) { wrong = append(wrong, fmt.Sprintf("%q %s", rel, problem)) }
	drafts := map[string]bool{}
	for _, draft := range a.drafts {
		drafts[draft] = true
	}
	// The folders are the changed paths and all above them.
	for _, rel := range slices.Sorted(maps.Keys(a.folders)) {
		c, changed := a.byPath[rel]
		if !changed {
			c = Change{Before: directory, After: directory}
		}
		found, err := a.look(rel)
		if err := errors.Join(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
		if problem := a.problem(found, side(c)); problem != "" {
			note(rel, problem)
		} else if found.IsDir() && !c.After.IsDir() {
			names, err := a.target.Names(rel)
			if err != nil {
				return nil, err
			}
			for _, name := range names {
				if below := path.Join(rel, name); a.byPath[below].Path == "" && !drafts[below] {
					note(below, "is in a directory that would be removed")
				}
			}
		}
	}
	return wrong, nil
}

func (a *applier) problem(found *present, want *File) string {
	switch {
	case a.holds(found, want):
		return ""
	case want == nil:
		return "is in the way"
	case found.File == nil:
		return "is missing"
	case found.Mode.Type() != want.Mode.Type():
		return "is another type of file"
	case want.IsLink():
		return "points elsewhere"
	}
	return "has other content"
}
