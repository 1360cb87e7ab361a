package merge

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// operationFiles are in a git directory while a command of git's waits for conflicts to be resolved.
var operationFiles = []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "sequencer"}

func (s *side) inOperation() bool {
	return s.picking != "" || slices.ContainsFunc(operationFiles, func(name string) bool { return s.top[name] != nil })
}

// readPicking looks for those of operationFiles that are refs in a repository with reftables.
func (s *side) readPicking() {
	for _, name := range []string{"CHERRY_PICK_HEAD", "REVERT_HEAD"} {
		if _, err := s.Run("show-ref", "--exists", name); err == nil {
			s.picking = name
		}
	}
}

// midway reports whether a merge, a rebase or the like has not been concluded.
func (s *side) midway() bool {
	return s.inOperation() || slices.ContainsFunc(slices.Collect(maps.Values(s.staged)), func(e entry) bool { return e.unmerged })
}

// goOn takes over what a task has done about conflicts that the owner has not touched since: it has staged their
// resolutions, or has concluded the operation. Its own files of an operation are never taken, since they can hold commands.
func (r *repository) goOn() error {
	var indexes [3]map[string]string
	for i, s := range []*side{r.start, r.owner, r.task} {
		var err error
		if indexes[i], err = s.listIndex(); err != nil {
			return err
		}
	}
	untouched := r.start.head == r.owner.head && r.start.commit() == r.owner.commit() && maps.Equal(indexes[0], indexes[1])
	concluded := !r.task.inOperation() && (r.task.head == r.start.head || r.start.head == detached)
	if !untouched || (!concluded && (!r.together() || r.task.commit() != r.start.commit())) {
		return r.refuseMidway()
	}
	if err := r.mergeRefs(func(branch string) protocol.Obstacle {
		if branch == r.task.head {
			return ""
		}
		return r.free(branch)
	}); err != nil {
		return err
	}
	if tip, moved := r.tips[r.task.head]; (moved && tip != r.task.commit()) || (!moved && r.owner.refs[r.task.head] != r.task.commit()) {
		return r.refuseMidway()
	}
	if concluded {
		if err := r.conclude(); err != nil {
			return err
		}
	}
	return r.takeIndex(indexes[1], indexes[2])
}

func (r *repository) refuseMidway() error {
	return protocol.Errorf(protocol.InvalidRequest, "nothing was applied, since the repository %q is in the middle of a merge or a rebase, or has conflicts",
		path.Join(r.plan.request.Dir, r.name())).WithHint("finish or abort that, and apply again; or apply with --branch NAME")
}

// conclude removes the files of the operation, and puts HEAD back on the branch that a rebase has left.
func (r *repository) conclude() (err error) {
	for _, c := range r.inner {
		rel := below(r.gitDir, c.Path)
		top, _, _ := strings.Cut(rel, "/")
		if c.After != nil || (top != strings.ToUpper(top) && !slices.Contains(operationFiles, top)) {
			continue
		}
		if c.Before, err = changeset.At(r.plan.request.Source, c.Path); err != nil {
			return err
		} else if c.Before != nil {
			r.result.State = append(r.result.State, c)
		}
	}
	if r.owner.picking != "" {
		_, err = r.owner.Run("update-ref", "--no-deref", "-d", r.owner.picking)
	}
	if err == nil && r.task.head != r.owner.head {
		_, err = r.owner.Run("symbolic-ref", "HEAD", r.task.head)
	}
	return err
}

func (r *repository) takeIndex(ours, theirs map[string]string) error {
	var removed, added strings.Builder
	var paths, blobs []string
	for rel, lines := range ours {
		if theirs[rel] != lines {
			removed.WriteString(r.owner.removal(rel))
		}
	}
	for rel, lines := range theirs {
		if ours[rel] == lines {
			continue
		}
		added.WriteString(lines)
		paths = append(paths, rel)
		for line := range strings.SplitSeq(strings.TrimSuffix(lines, "\x00"), "\x00") {
			if fields := strings.Fields(line); fields[0] != submodule {
				blobs = append(blobs, fields[1])
			}
		}
	}
	if err := r.bring(blobs); err != nil {
		return err
	}
	r.roots = append(r.roots, blobs...)
	return r.restage(paths, removed.String()+added.String())
}
