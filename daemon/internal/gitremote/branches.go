package gitremote

import (
	"context"
	"regexp"
	"strings"

	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	heads     = "refs/heads/"
	maxBranch = 251
)

var (
	branchName = regexp.MustCompile(`^\w[\w./-]*$`)
	commitName = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// BaseBranch is where the delegator leaves a lease's workspace.
func BaseBranch(lease string) string { return ResultBranch(lease) + "-base" }

// ResultBranch is where an executor leaves the task's work. The reference can be given another prefix.
func ResultBranch(lease string) string { return "awcp/" + lease }

// A Pointer is what a snapshot event says of a result.
type Pointer struct {
	Branch       string   `json:"branch"`
	Commit       string   `json:"commitHash"`
	BaseCommit   string   `json:"baseCommit"`
	ChangedFiles []string `json:"changedFiles"`
}

// Push makes a branch at a commit, or moves it forward to that. It never forces.
func (r *Repository) Push(ctx context.Context, commit, branch string) error {
	return r.push(ctx, "push "+branch+" to", commit+":"+heads+branch)
}

func (r *Repository) push(ctx context.Context, deed string, refspecs ...string) error {
	args := []string{"push", "--quiet", "--no-verify"}
	if r.remote.Foreign && r.remote.Address == nil {
		args = append(args, "--receive-pack=git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.alternateRefsCommand=true "+
			"-c receive.denyCurrentBranch=refuse -c receive.autogc=false receive-pack")
	}
	_, err := r.call(ctx, deed, args, refspecs...)
	return err
}

// Fetch gets a branch, and checks that a commit is on it. Both may be a peer's word.
func (r *Repository) Fetch(ctx context.Context, branch, commit string) error {
	if len(branch) > maxBranch || !branchName.MatchString(branch) || !commitName.MatchString(commit) {
		return protocol.Errorf(protocol.TransportError, "%.100q and %.100q are not a branch and a commit", branch, commit)
	}
	const fetched = "refs/awcp/fetched"
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"}
	if _, err := r.call(ctx, "fetch "+branch+" from", args, "+"+heads+branch+":"+fetched); err != nil {
		return err
	}
	if _, err := r.scratch.Run("merge-base", "--is-ancestor", commit, fetched); err != nil {
		return protocol.Errorf(protocol.TransportError, "the branch %s at %s does not have the commit %.12s; someone has replaced it", branch, r.remote.URL(), commit)
	}
	return nil
}

// Owns reports whether a branch is a lease's own. Its random id is in no other name.
func Owns(lease, branch string) bool {
	return branch == BaseBranch(lease) || strings.HasSuffix(branch, lease)
}

// Branches returns those of a lease that the remote has.
func (r *Repository) Branches(ctx context.Context, lease string) (branches []string, err error) {
	listed, err := r.call(ctx, "reach", []string{"ls-remote", "--heads"}, "*"+lease+"*")
	for _, field := range strings.Fields(listed) {
		if branch, found := strings.CutPrefix(field, heads); found && Owns(lease, branch) {
			branches = append(branches, branch)
		}
	}
	return branches, err
}

// RemoveBranches deletes those of a lease.
func (r *Repository) RemoveBranches(ctx context.Context, lease string) error {
	branches, err := r.Branches(ctx, lease)
	if len(branches) == 0 {
		return err
	}
	for i := range branches {
		branches[i] = ":" + heads + branches[i]
	}
	return r.push(ctx, "delete the lease's branches at", branches...)
}
