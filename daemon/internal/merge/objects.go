package merge

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/git"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// neededObjects returns those of the other two sides that the merge looks at.
func (r *repository) neededObjects() []string {
	needed := slices.Concat(r.task.stash, r.task.staged.blobs(), []string{r.task.commit(), r.start.commit()})
	for name, tip := range r.task.refs {
		if tip != r.start.refs[name] && !isRemote(name) {
			needed = append(needed, tip, r.start.refs[name])
		}
	}
	return needed
}

// bring copies objects, and all that they lead to, from the task's side to the owner's. Git checks each, and finds its name anew.
func (r *repository) bring(objects []string) error {
	pack, err := os.CreateTemp(r.plan.request.Scratch, "")
	if err != nil {
		return err
	}
	defer pack.Close()
	// The task may have fetched history that the owner's refs do not lead to in a shallow clone.
	var asked string
	for _, commit := range r.owner.shallow() {
		asked += "--shallow " + commit + "\n"
	}
	packing := r.task.Command("pack-objects", "--revs", "--local", "--delta-base-offset", "--quiet", "--stdout")
	packing.Stdin, packing.Stdout = strings.NewReader(asked+r.beyondOwners(objects)), pack
	if _, err := git.Run(packing); err != nil {
		return err
	}
	if _, err = pack.Seek(0, 0); err != nil {
		return err
	}
	lacked, err := r.owner.lacks(r.task.shallow())
	if err == nil {
		_, err = r.owner.Feed(pack, "index-pack", "--stdin", "--fsck-objects")
	}
	if err == nil {
		err = r.owner.markShallow(lacked)
	}
	return errors.Join(err, os.Remove(pack.Name()))
}

// beyondOwners asks for objects, less what the owner's refs lead to.
func (r *repository) beyondOwners(objects []string) string {
	return revisions(objects, slices.Collect(maps.Values(r.owner.refs)))
}

// shallow returns the commits whose parents have not been fetched.
func (s *side) shallow() []string {
	listed, _ := os.ReadFile(filepath.Join(s.GitDir, "shallow"))
	return strings.Fields(string(listed))
}

// markShallow adds to the shallow commits those of some others that the side has.
func (s *side) markShallow(commits []string) error {
	lacked, err := s.lacks(commits)
	if commits = without(commits, lacked); err != nil || len(commits) == 0 {
		return err
	}
	all := slices.Compact(slices.Sorted(slices.Values(append(s.shallow(), commits...))))
	return os.WriteFile(filepath.Join(s.GitDir, "shallow"), []byte(revisions(all, nil)), 0o666)
}

// lacks returns those of some objects that the side does not have.
func (s *side) lacks(objects []string) (lacked []string, err error) {
	if len(objects) == 0 {
		return nil, nil
	}
	listed, err := s.Feed(strings.NewReader(revisions(objects, nil)), "cat-file", "--batch-check")
	for line := range strings.SplitSeq(listed, "\n") {
		if object, missing := strings.CutSuffix(line, " missing"); missing {
			lacked = append(lacked, object)
		}
	}
	return lacked, err
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(some, item) })
}

// keepNamed sees to it that each submodule has the commits which the result names in the repository around it.
// No ref of its own need lead to them: the task may have moved on, or they have been replayed under other names.
func (p *Plan) keepNamed() error {
	merged := slices.DeleteFunc(slices.Clone(p.repositories), func(r *repository) bool { return r.task == nil })
	if len(merged) < 2 {
		return nil
	}
	var named []string
	visit := func(_ string, e entry) {
		if e.mode == submodule && !slices.Contains(named, e.object) {
			named = append(named, e.object)
		}
	}
	for _, r := range merged {
		for _, rel := range slices.Sorted(maps.Keys(r.task.staged)) {
			visit(rel, r.task.staged[rel])
		}
		if err := r.owner.eachCommitted(r.beyondOwners(slices.Sorted(maps.Values(r.tips))), visit); err != nil {
			return r.explain(err)
		}
	}
	for _, r := range merged {
		if err := r.keepCommits(named); err != nil {
			return r.explain(err)
		}
	}
	return nil
}

// keepCommits gives a ref to each of some commits that the task's side has, and that no other ref leads to.
func (r *repository) keepCommits(commits []string) error {
	lacked, err := r.task.lacks(commits)
	if commits = without(commits, lacked); err != nil || len(commits) == 0 {
		return err
	}
	if err := r.bring(commits); err != nil {
		return err
	}
	for _, commit := range commits {
		known := slices.AppendSeq(slices.Collect(maps.Values(r.tips)), maps.Values(r.owner.refs))
		beyond, err := r.owner.Feed(strings.NewReader(revisions([]string{commit}, known)), "rev-list", "--max-count=1", "--stdin")
		if err != nil {
			return err
		}
		if beyond != "" {
			r.note(protocol.RefNamed, commit, r.keep("named/"+commit[:12], commit))
		}
	}
	return nil
}
