package merge

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
)

// addWorktrees brings over the linked worktrees that the task has made inside the source, with the objects that they need.
func (r *repository) addWorktrees() error {
	for _, c := range r.inner {
		if path.Dir(below(r.gitDir, c.Path)) != "worktrees" || !c.MakesDir() {
			continue
		}
		files, err := r.task.tree(c.Path)
		if err != nil {
			return err
		}
		if ours, _ := changeset.At(r.plan.request.Source, c.Path); ours != nil || !r.leadsInside(c.Path, files["gitdir"]) {
			continue
		}
		if err := r.addWorktree(c.Path); err != nil {
			return err
		}
	}
	return nil
}

func (r *repository) leadsInside(dir string, link *changeset.File) bool {
	if !link.Regular() || link.Size > longestLink {
		return false
	}
	target, _ := link.Content()
	rel := r.plan.resolve(dir, string(target))
	files, _ := r.task.tree(path.Dir(rel))
	return rel != "" && files[".git"] != nil
}

func (r *repository) addWorktree(dir string) error {
	carried := func(rel string) bool {
		top, _, _ := strings.Cut(rel, "/")
		return slices.Contains([]string{"HEAD", "commondir", "gitdir", "locked", "index", "reftable"}, top) || strings.HasPrefix(top, "sharedindex.") || rel == "refs/heads" || rel == "refs"
	}
	linked := *r.task.Scratch
	linked.GitDir = filepath.Join(r.task.GitDir, "worktrees", path.Base(dir))
	if err := os.MkdirAll(linked.GitDir, 0o777); err != nil {
		return err
	}
	if _, err := r.copyFiles(r.task.tree, dir, linked.GitDir, carried); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(linked.GitDir, "commondir"), []byte("../..\n"), 0o666); err != nil {
		return err
	}
	head, _ := linked.Run("rev-parse", "--quiet", "--verify", "HEAD") // its branch may have no commit yet
	staged, err := (&side{Scratch: &linked}).stagedOn(head)
	if err != nil {
		return err
	}
	needed := append(staged.blobs(), head)
	r.roots = append(r.roots, needed...)
	if err := r.bring(needed); err != nil {
		return err
	}
	added, err := r.differing(scratchDir(r.task.GitDir), nil, func(rel string) bool {
		inside, found := strings.CutPrefix(rel, "worktrees/"+path.Base(dir)+"/")
		return rel == "worktrees" || rel == below(r.gitDir, dir) || (found && carried(inside))
	})
	r.result.State = append(r.result.State, added...)
	return err
}
