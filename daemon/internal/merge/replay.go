package merge

import (
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/git"
)

// replay puts the commits that lead from was, which may be none, to theirs on top of ours. It follows first parents,
// and a merge keeps its others. Authors, committers, dates and messages stay, so the same input gives the same commits.
func (s *side) replay(was, theirs, ours string) (tip string, clean bool, err error) {
	// A commit whose patch the owner's branch has already is left out, as a rebase does.
	args := []string{"rev-list", "--reverse", "--topo-order", "--first-parent", "--cherry-pick", "--right-only", ours + "..." + theirs}
	if was != "" {
		args = append(args, "^"+was)
	}
	listed, err := s.Run(args...)
	tip, clean = ours, true
	for commit := range strings.FieldsSeq(listed) {
		if err == nil && clean {
			tip, clean, err = s.pick(commit, tip)
		}
	}
	return tip, clean, err
}

// pick returns onto itself if a commit's change is there already.
func (s *side) pick(name, onto string) (tip string, clean bool, err error) {
	c, err := s.readCommit(name)
	if err != nil {
		return "", false, err
	}
	base, others := s.EmptyTree, []string(nil)
	if len(c.parents) > 0 {
		base, others = s.treeOf(c.parents[0]), c.parents[1:]
	}
	tree, conflicts, err := s.mergeTrees(base, s.treeOf(onto), c.tree)
	if err != nil || len(conflicts) > 0 {
		return "", false, err
	}
	listed, err := s.Run("rev-parse", base, s.treeOf(onto))
	if err != nil {
		return "", false, err
	}
	parents := []string{onto}
	for _, other := range others {
		held, err := s.holds(onto, other)
		if err != nil {
			return "", false, err
		} else if !held {
			parents = append(parents, other)
		}
	}
	trees := strings.Fields(listed)
	if meantEmpty := c.tree == trees[0] && len(others) == 0; tree == trees[1] && len(parents) == 1 && !meantEmpty {
		return onto, true, nil
	}
	c.tree, c.parents = tree, parents
	tip, err = s.Feed(strings.NewReader(c.String()), "hash-object", "-t", "commit", "-w", "--stdin")
	return tip, true, err
}

type commit struct {
	tree    string
	parents []string
	// credit has the lines that name the author, the committer and the encoding. A signature would no longer hold.
	credit, message string
}

func (s *side) readCommit(name string) (c commit, err error) {
	raw, err := git.Run(s.Command("cat-file", "commit", name))
	header, message, _ := strings.Cut(raw, "\n\n")
	for line := range strings.SplitSeq(header, "\n") {
		switch key, value, _ := strings.Cut(line, " "); {
		case key == "tree" && c.tree == "":
			c.tree = value
		case key == "parent" && c.credit == "":
			c.parents = append(c.parents, value)
		case slices.Contains([]string{"author", "committer", "encoding"}, key):
			c.credit += line + "\n"
		}
	}
	c.message = message
	return c, err
}

func (c commit) String() string {
	text := "tree " + c.tree + "\n"
	for _, parent := range c.parents {
		text += "parent " + parent + "\n"
	}
	return text + c.credit + "\n" + c.message
}
