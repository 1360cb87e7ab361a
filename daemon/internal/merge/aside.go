package merge

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/git"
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

// commitWork returns the task's last commit, or one on top of it with the files that the task changed and did not commit.
// Only the changes that git cannot hold remain in r.files.
func (r *repository) commitWork() (string, error) {
	var paths []string
	for _, c := range r.work {
		if c.IsDir() && (c.Before == nil || c.Before.IsDir()) {
			paths = append(paths, below(r.workTree, c.Path)+"/")
		} else {
			paths = append(paths, below(r.workTree, c.Path))
		}
	}
	apart, err := r.apart(paths)
	if err != nil {
		return "", err
	}
	index, err := r.owner.withIndex(r.owner.treeOf(r.task.commit()))
	if err != nil {
		return "", err
	}
	if err := r.stage(index, apart); err != nil {
		return "", err
	}
	r.files = slices.DeleteFunc(r.files, func(c changeset.Change) bool { return !apart[below(r.workTree, c.Path)] })
	tree, err := index.Run("write-tree")
	if err != nil {
		return "", err
	}
	if committed, err := r.owner.Run("rev-parse", r.owner.treeOf(r.task.commit())); err != nil || committed == tree {
		return r.task.commit(), err
	}
	return r.commitTree(tree, r.task.commit(), r.plan.request.Message)
}

// stage adds the task's changes to an index, less those that are apart. Any file that git passes over joins these.
func (r *repository) stage(index *git.Scratch, apart map[string]bool) error {
	root, err := os.OpenRoot(index.WorkTree)
	if err != nil {
		return err
	}
	defer root.Close()
	var removed strings.Builder
	var added []string
	for _, c := range r.work {
		switch rel := below(r.workTree, c.Path); {
		case apart[rel] || !c.Substantial():
		case c.After.Regular() || c.After.IsLink():
			if _, err := copyFile(root, rel, c.After); err != nil {
				return err
			}
			added = append(added, rel)
		case c.Before != nil && !c.Before.IsDir():
			removed.WriteString(r.owner.removal(rel))
		}
	}
	if err := setEntries(index, removed.String()); err != nil {
		return err
	}
	if _, err := index.Feed(strings.NewReader(git.List(added)), "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return err
	}
	listed, err := (&side{Scratch: index}).listIndex()
	for _, rel := range added {
		apart[rel] = listed[rel] == ""
	}
	moved := maps.Clone(r.task.staged)
	maps.DeleteFunc(moved, func(_ string, e entry) bool { return e.mode != submodule })
	for rel, e := range r.submodules {
		if strings.HasPrefix(listed[rel], submodule) {
			moved[rel] = e
		}
	}
	return cmp.Or(err, setEntries(index, moved.lines()))
}

// commitTree makes the same commit each time. parent may be none.
func (r *repository) commitTree(tree, parent, message string) (string, error) {
	cmd := r.owner.Command("commit-tree", tree)
	if parent != "" {
		cmd.Args = append(cmd.Args, "-p", parent)
	}
	when := fmt.Sprintf("@%d %s", r.plan.request.When.Unix(), r.plan.request.When.Local().Format("-0700"))
	cmd.Env, cmd.Stdin = append(cmd.Env, "GIT_AUTHOR_DATE="+when, "GIT_COMMITTER_DATE="+when), strings.NewReader(message+"\n")
	commit, err := git.Run(cmd)
	return strings.TrimSpace(commit), err
}
