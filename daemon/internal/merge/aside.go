package merge

import (
	"path"
	"strings"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// onlyAsked is the obstacle to moving a branch when the owner has asked for a new one. It is no conflict.
const onlyAsked protocol.Obstacle = "asked"

// mergeOntoBranch puts the whole result on a new branch. None of the owner's moves.
func (r *repository) mergeOntoBranch(branch string) error {
	name := branches + branch
	if _, err := r.owner.Run("check-ref-format", "--branch", branch); err != nil || strings.Contains(branch, "@{") {
		return protocol.Errorf(protocol.InvalidRequest, "git takes no branch with the name %.200q", branch).WithHint("use letters, digits, dashes and slashes")
	}
	tip, err := r.commitWork()
	if err != nil || (tip == r.start.commit() && r.task.unchangedFrom(r.start)) {
		return err
	}
	if r.owner.refs[name] != tip && (!r.vacant(name) || name == r.owner.head) {
		return protocol.Errorf(protocol.InvalidRequest, "the repository %q has a branch %q already, or one that rules that name out", path.Join(r.plan.request.Dir, r.name()), branch).
			WithHint("nothing was applied; choose another name")
	}
	// The new branch stands for the task's own.
	if r.start.refs[r.task.head] != "" || r.task.head == r.owner.head || r.task.head == name {
		delete(r.task.refs, r.task.head)
	}
	err = r.mergeRefs(func(other string) protocol.Obstacle {
		if r.owner.refs[other] != "" || other == r.owner.head || strings.HasPrefix(other+"/", name+"/") || strings.HasPrefix(name, other+"/") {
			return onlyAsked
		}
		return ""
	})
	if tip != "" {
		r.tips[name] = tip
		r.note(protocol.RefCreated, name, "")
		if r.parent != nil {
			r.parent.submodules[below(r.parent.workTree, r.workTree)] = entry{mode: submodule, object: tip}
		}
	}
	return err
}

// putWorkAside commits what the task left uncommitted on top of its own commits, since those are not in the owner's working tree.
func (r *repository) putWorkAside() error {
	tip, err := r.commitWork()
	if err != nil {
		return err
	}
	aside := r.sideBranch(r.task.head)
	_, inConflict := r.tips[aside]
	switch {
	case tip != r.task.commit():
		r.tips[aside] = tip
		r.note(protocol.RefUncommitted, r.task.head, aside)
	case r.task.head == detached && !inConflict:
		r.tips[aside] = tip
	default:
		aside = r.task.head
	}
	if !inConflict {
		r.note(protocol.RefElsewhere, aside, "")
	}
	return nil
}
