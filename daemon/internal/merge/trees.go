package merge

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/git"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// An entry is what an index or a tree has at a path.
type entry struct {
	// mode is absent where there is nothing.
	mode, object string
	unmerged     bool
}

const (
	absent    = "000000"
	submodule = "160000"
)

// entries are by path.
type entries map[string]entry

func (es entries) blobs() (objects []string) {
	for _, e := range es {
		if e.mode != absent && e.mode != submodule {
			objects = append(objects, e.object)
		}
	}
	return objects
}

// lines gives the entries as update-index reads them. Removals come first, since a file may take a folder's place.
func (es entries) lines() string {
	var removed, added strings.Builder
	for rel, e := range es {
		to := &added
		if e.mode == absent {
			to = &removed
		}
		fmt.Fprintf(to, "%s %s\t%s\x00", e.mode, e.object, rel)
	}
	return removed.String() + added.String()
}

// differences runs diff-tree or diff-index, and returns what the second side has where the two differ.
func (s *side) differences(command string, args ...string) (entries, error) {
	listed, err := s.Run(slices.Concat([]string{command}, rawFormat, args, []string{"--"})...)
	if err != nil {
		return nil, err
	}
	found := entries{}
	eachEntry(listed, func(rel string, e entry) { found[rel] = e })
	return found, nil
}

// eachCommitted visits the entries that some commits change, newest first.
func (s *side) eachCommitted(revisions string, visit func(rel string, e entry)) error {
	commits, err := s.Feed(strings.NewReader(revisions), "rev-list", "--topo-order", "--stdin")
	if err != nil || commits == "" {
		return err
	}
	listed, err := s.Feed(strings.NewReader(commits+"\n"), slices.Concat([]string{"diff-tree", "--stdin", "--no-commit-id", "--root", "-m"}, rawFormat)...)
	if err == nil {
		eachEntry(listed, visit)
	}
	return err
}

var rawFormat = []string{"-r", "--raw", "-z", "--no-renames", "--ignore-submodules=none"}

// eachEntry visits the second side of each difference in rawFormat.
func eachEntry(listed string, visit func(rel string, e entry)) {
	for pair := range slices.Chunk(git.Fields(listed), 2) {
		fields := strings.Fields(pair[0])
		visit(pair[1], entry{fields[1], fields[3], fields[4] == "U"})
	}
}

// revisions asks git for all that the wanted objects lead to, and the known ones do not. Any may be none.
func revisions(wanted, known []string) string {
	var lines strings.Builder
	for i, object := range slices.Concat(wanted, known) {
		switch {
		case object == "":
		case i < len(wanted):
			lines.WriteString(object + "\n")
		default:
			lines.WriteString("^" + object + "\n")
		}
	}
	return lines.String()
}

// treeOf returns what stands for the tree of a commit, which may be none.
func (s *side) treeOf(commit string) string {
	if commit == "" {
		return s.EmptyTree
	}
	return commit + "^{tree}"
}

// withIndex returns the scratch repository with another index, which holds a tree.
func (s *side) withIndex(tree string) (*git.Scratch, error) {
	other, index := *s.Scratch, filepath.Join(s.GitDir, "other-index")
	other.Env = append(slices.Clip(other.Env), "GIT_INDEX_FILE="+index)
	if err := os.RemoveAll(index); err != nil {
		return nil, err
	}
	_, err := other.Run("read-tree", tree)
	return &other, err
}

func setEntries(in *git.Scratch, lines string) error {
	if lines == "" {
		return nil
	}
	_, err := in.Feed(strings.NewReader(lines), "update-index", "-z", "--index-info")
	return err
}

// treeWith returns a tree with some of its entries changed.
func (s *side) treeWith(tree string, changed entries) (string, error) {
	if len(changed) == 0 {
		return tree, nil
	}
	other, err := s.withIndex(tree)
	if err == nil {
		err = setEntries(other, changed.lines())
	}
	if err != nil {
		return "", err
	}
	return other.Run("write-tree")
}

// mergeTrees merges three ways, and returns the paths that are in conflict too.
func (s *side) mergeTrees(base, ours, theirs string) (tree string, conflicts []string, err error) {
	listed, err := s.Run("rev-parse", base, ours, theirs)
	if err != nil {
		return "", nil, err
	}
	switch trees := strings.Fields(listed); {
	case trees[0] == trees[1]:
		return trees[2], nil, nil
	case trees[0] == trees[2] || trees[1] == trees[2]:
		return trees[1], nil, nil
	}
	// Before git 2.45, merge-tree takes only commits, and finds their base itself.
	args := []string{"merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"}
	if base, err = s.Run("commit-tree", "-m", "base", base); err != nil {
		return "", nil, err
	}
	for _, tree := range []string{ours, theirs} {
		commit, err := s.Run("commit-tree", "-m", "side", "-p", base, tree)
		if err != nil {
			return "", nil, err
		}
		args = append(args, commit)
	}
	listed, err = s.Run(args...)
	fields := git.Fields(listed)
	switch status := git.Status(err); {
	case status == 0 && len(fields) == 1, status == 1 && len(fields) > 0:
		// Some conflicts, as over a renamed folder, are at no path.
		return fields[0], append(fields[1:], slices.Repeat([]string{""}, status)...), nil
	case !git.AtLeast(2, 38):
		return "", nil, protocol.Errorf(protocol.SetupFailed, "you and the task have both changed the repository, and merging that takes git 2.38 or later").
			WithHint("upgrade git, or apply with --branch NAME and merge that branch yourself")
	}
	return "", nil, err
}

// settle merges three ways, and gives each path that is in conflict what the tree winner has there.
func (s *side) settle(base, ours, theirs, winner string) (tree string, clean bool, err error) {
	tree, conflicts, err := s.mergeTrees(base, ours, theirs)
	if err != nil || len(conflicts) == 0 {
		return tree, true, err
	}
	winning, err := s.differences("diff-tree", tree, winner)
	if err != nil {
		return "", false, err
	}
	settled := entries{}
	for _, rel := range conflicts {
		// Git moves a file out of a folder's way by adding "~" and a commit's name.
		for _, rel := range []string{rel, rel[:max(0, strings.LastIndexByte(rel, '~'))]} {
			if e, differs := winning[rel]; differs {
				settled[rel] = e
			}
		}
	}
	tree, err = s.treeWith(tree, settled)
	return tree, false, err
}
