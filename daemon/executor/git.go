package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/gitremote"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// maxNamed bounds the changed files that a pointer names, so that its event stays small.
const maxNamed = 100

// A gitCarrier works in a repository beside the job's other state. The task's folder is never one.
type gitCarrier struct {
	job        *job
	repository *gitremote.Repository
}

func newGitCarrier(j *job) carrier { return &gitCarrier{job: j} }

func (c *gitCarrier) path(name string) string { return c.job.executor.statePath(c.job.record.ID, name) }

// remoteOf returns the remote that a handle names, if the executor may go there.
func (o origins) remoteOf(handle protocol.Handle) (gitremote.Remote, error) {
	remote, err := gitremote.ParseRemote(handle.RepoURL)
	switch {
	case err != nil:
	case remote.Address != nil:
		err = o.check(remote.Address)
	case !o.loopback:
		err = protocol.Errorf(protocol.Declined, "the executor takes a path for a git remote only with --no-auth").WithHint("give --via an http, https or ssh URL")
	}
	auth := cmp.Or(handle.Auth, &protocol.GitAuth{})
	remote.Foreign, remote.Token, remote.Key = true, cmp.Or(remote.Token, auth.Token), auth.PrivateKey
	return remote, err
}

func (c *gitCarrier) fetch(ctx context.Context, handle protocol.Handle, sink func(io.Reader) error) error {
	remote, err := c.job.executor.origins.remoteOf(handle)
	if err != nil {
		return err
	}
	if c.repository, err = gitremote.Open(c.path("remote"), remote); err != nil {
		return err
	}
	if err := c.repository.Fetch(ctx, handle.BaseBranch, handle.BaseCommit); err != nil {
		return err
	}
	path := c.path("remote/base.zip")
	defer os.Remove(path)
	if err := c.repository.ExtractBase(ctx, handle.BaseCommit, path, handle.UnpackedBytes); err != nil {
		return err
	}
	base, err := os.Open(path)
	if err != nil {
		return err
	}
	defer base.Close()
	return sink(base)
}

// deliver leaves the result of a Streamed handle to the snapshot route, which has all of it, and shows it to nobody else.
func (c *gitCarrier) deliver(ctx context.Context, handle protocol.Handle, path string) (string, error) {
	if handle.Streamed && !handle.Publish {
		return "", nil
	}
	base, err := archive.LoadManifest(c.path(baseFile))
	if err != nil {
		return "", err
	}
	result, err := archive.Open(path, base.Size())
	if err != nil {
		return "", err
	}
	defer result.Close()
	id := c.job.record.ID
	commit, withheld, err := c.repository.CommitResult(ctx, result, id, handle.BaseCommit)
	if err != nil {
		return "", err
	}
	changed, err := c.repository.Changed(handle.BaseCommit, commit)
	if err == nil {
		err = c.repository.Push(ctx, commit, gitremote.ResultBranch(id))
	}
	if err != nil || handle.Streamed {
		return "", err
	}
	if err := c.keep(ctx, withheld); err != nil {
		return "", err
	}
	pointer, err := json.Marshal(gitremote.Pointer{
		Branch: gitremote.ResultBranch(id), Commit: commit, BaseCommit: handle.BaseCommit, ChangedFiles: append([]string{}, changed[:min(maxNamed, len(changed))]...),
	})
	return string(pointer), err
}

// keep saves the files that cannot reach another implementation's delegator. That shows its user only the task's summary.
func (c *gitCarrier) keep(ctx context.Context, withheld []archive.Member) error {
	if len(withheld) == 0 {
		return nil
	}
	path := filepath.Join(c.job.executor.rescuePath(c.job.record.ID), "withheld.zip")
	if err := gitremote.Keep(ctx, path, withheld); err != nil {
		return err
	}
	c.job.footnote = fmt.Sprintf("\n\nA commit cannot have the task's repositories and ignored files, such as %.200q. They are kept in %s on the executor.", withheld[0].Name, path)
	return nil
}
