package merge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/git"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// mergeIndex carries what the owner has staged onto the branch's new tip, and adds what the task has staged where that fits.
// Whatever is not staged in the end is still in the working tree.
func (r *repository) mergeIndex() error {
	s, was := r.owner, r.owner.commit()
	now := cmp.Or(r.tips[s.head], was)
	theirs := r.stagedByTask()
	if now == was && len(theirs) == 0 {
		return nil
	}
	ours, err := s.treeWith(s.treeOf(was), s.staged)
	if err != nil {
		return err
	}
	pending, err := s.stillStaged(was, now)
	if err != nil {
		return err
	}
	carried, clean, err := s.settle(s.treeOf(was), pending, s.treeOf(now), s.treeOf(now))
	if err == nil && !clean {
		err = r.keepStaged(ours)
	}
	if err != nil {
		return err
	}
	base := s.treeOf(r.task.commit())
	staged, err := s.treeWith(base, theirs)
	if err != nil {
		return err
	}
	merged, _, err := s.settle(base, carried, staged, carried)
	if err != nil {
		return err
	}
	changed, err := s.differences("diff-tree", ours, merged)
	if err != nil {
		return err
	}
	r.roots = append(r.roots, changed.blobs()...)
	return r.restage(slices.Collect(maps.Keys(changed)), changed.lines())
}

// stagedByTask leaves out what was staged when the task began.
func (r *repository) stagedByTask() entries {
	staged := maps.Clone(r.task.staged)
	maps.DeleteFunc(staged, func(rel string, e entry) bool { return e.unmerged || e == r.start.staged[rel] })
	return staged
}

// stillStaged returns the tree of what is staged on the commit was, less what the commits from there to now have taken up.
// A later one may have removed that again, and the owner's next commit must not bring it back.
func (s *side) stillStaged(was, now string) (string, error) {
	if len(s.staged) > 0 && now != was {
		err := s.eachCommitted(revisions([]string{now}, []string{was}), func(rel string, e entry) {
			if s.staged[rel] == e {
				delete(s.staged, rel)
			}
		})
		if err != nil {
			return "", err
		}
	}
	return s.treeWith(s.treeOf(was), s.staged)
}

// keepStaged puts the owner's index in a commit, before some of it gives way to the task's commits.
func (r *repository) keepStaged(tree string) error {
	commit, err := r.commitTree(tree, r.owner.commit(), "Staged before a task's commits were applied")
	r.stagedKept = true
	r.note(protocol.RefUnstaged, r.owner.head, r.keep("staged", commit))
	return err
}

// restage gives some paths other lines in the owner's index, and keeps the marks with which git passes over their files.
// Without those, what a sparse checkout leaves out would look deleted, and an edit that was to stay private would be committed.
func (r *repository) restage(paths []string, lines string) error {
	ours, oursErr := r.owner.tags()
	theirs, theirsErr := r.task.tags()
	if err := cmp.Or(oursErr, theirsErr, setEntries(r.owner.Scratch, lines)); err != nil {
		return err
	}
	now, err := r.owner.tags()
	marked := map[string][]string{}
	for _, rel := range paths {
		if now[rel] != "H" { // it is gone, or unmerged
			continue
		}
		if strings.EqualFold(ours[rel], "S") || strings.EqualFold(theirs[rel], "S") {
			marked["--skip-worktree"] = append(marked["--skip-worktree"], rel)
		}
		if ours[rel] == "h" || ours[rel] == "s" {
			marked["--assume-unchanged"] = append(marked["--assume-unchanged"], rel)
		}
	}
	for mark, paths := range marked {
		if err == nil {
			_, err = r.owner.Feed(strings.NewReader(git.List(paths)), "update-index", mark, "-z", "--stdin")
		}
	}
	return err
}

// tags returns the letter that "git ls-files -v" has for each path in the index.
func (s *side) tags() (map[string]string, error) {
	listed, err := s.Run("ls-files", "-v", "-z")
	tags := map[string]string{}
	for _, line := range git.Fields(listed) {
		tag, rel, _ := strings.Cut(line, " ")
		tags[rel] = tag
	}
	return tags, err
}

// listIndex returns each path's lines in the index, as update-index reads them.
func (s *side) listIndex() (map[string]string, error) {
	listed, err := s.Run("ls-files", "--stage", "-z")
	lines := map[string]string{}
	for _, line := range git.Fields(listed) {
		_, rel, _ := strings.Cut(line, "\t")
		lines[rel] += line + "\x00"
	}
	return lines, err
}

// removal is the line that takes all of a path's entries out of an index.
func (s *side) removal(rel string) string {
	return entries{rel: {mode: absent, object: strings.Repeat("0", len(s.EmptyTree))}}.lines()
}

// markUnmerged puts the three versions of each tracked file that has conflict markers in the index, as a merge of git's own
// does. Then "git status" lists it, and "git mergetool" opens it. An entry that the owner has staged stays.
func (r *repository) markUnmerged(clashes []clash) error {
	s := r.owner
	tracked, err := s.listIndex()
	if err != nil {
		return err
	}
	var lines string
	for _, c := range clashes {
		rel := below(r.workTree, c.path)
		mode, _, _ := strings.Cut(tracked[rel], " ")
		_, staged := s.staged[rel]
		if !strings.HasPrefix(mode, "100") || (staged && !r.stagedKept) || s.staged[rel].unmerged {
			continue
		}
		lines += s.removal(rel)
		for i, version := range []string{c.base, c.ours, c.theirs} {
			if version == "" {
				continue
			}
			blob, err := s.Run("hash-object", "-w", "--path", rel, version)
			if err != nil {
				return err
			}
			r.roots, lines = append(r.roots, blob), lines+fmt.Sprintf("%s %s %d\t%s\x00", mode, blob, i+1, rel)
		}
	}
	return setEntries(s.Scratch, lines)
}

// renames returns where the index has the files that a commit has elsewhere, by their paths in that commit.
func (s *side) renames(commit string) (map[string]string, error) {
	listed, err := s.Run("diff-index", "--cached", "-z", "--name-status", "--find-renames", "--diff-filter=R", s.treeOf(commit), "--")
	moved := map[string]string{}
	for fields := range slices.Chunk(git.Fields(listed), 3) {
		if err == nil {
			moved[fields[1]] = fields[2]
		}
	}
	return moved, err
}
