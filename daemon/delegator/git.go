package delegator

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/gitremote"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A gitCarrier leaves the workspace on a branch of the lease's own, and takes another implementation's result from a second.
// That of our own executor is never there: only this machine knows what must stay off a remote, and a commit cannot hold a repository.
type gitCarrier struct {
	*lease
	remote gitremote.Remote
}

func newGitCarrier(l *lease) (carrier, error) {
	r := l.current()
	remote, err := gitremote.ParseRemote(r.Route.URL)
	remote.Env = r.GitEnv
	return gitCarrier{l, remote}, err
}

func (c gitCarrier) scratch(names ...string) string {
	return filepath.Join(c.delegator.leaseDir(c.id), "remote", filepath.Join(names...))
}

// narrow keeps out of the workspace what must not be on a remote. Another implementation checks the commit out.
func (c gitCarrier) narrow(resource protocol.Resource, tree archive.Tree) (archive.Tree, error) {
	return gitremote.Pushable(tree, resource.Source, c.scratch(), c.current().Native)
}

// inScratch calls use with a new repository.
func (c gitCarrier) inScratch(use func(*gitremote.Repository) error) error {
	_ = os.RemoveAll(c.scratch())
	defer os.RemoveAll(c.scratch())
	repository, err := gitremote.Open(c.scratch(), c.remote)
	if err != nil {
		return err
	}
	return use(repository)
}

// withBase is inScratch with the commit of what was sent. Making that again saves keeping it, or fetching it.
func (c gitCarrier) withBase(ctx context.Context, use func(repository *gitremote.Repository, base string, sent archive.Manifest) error) error {
	sent, manifest, err := c.workspace.Sent()
	if err != nil {
		return err
	}
	defer sent.Close()
	return c.inScratch(func(repository *gitremote.Repository) error {
		r := c.current()
		base, err := repository.CommitBase(ctx, sent, c.id, r.CreatedAt.Time, r.Native)
		if err != nil {
			return err
		}
		return use(repository, base, manifest)
	})
}

func (c gitCarrier) put(ctx context.Context, handle *protocol.Handle) error {
	return c.withBase(ctx, func(repository *gitremote.Repository, base string, _ archive.Manifest) error {
		// A remote that is out of reach is sent nothing, and so needs no clearing up.
		if _, err := repository.Branches(ctx, c.id); err != nil {
			c.change(func(r *record) { r.Placed = false })
			return err
		}
		handle.Checksum, handle.RepoURL, handle.BaseBranch, handle.BaseCommit = "", c.remote.URL(), gitremote.BaseBranch(c.id), base
		handle.Publish = c.current().Route.Keep
		c.note("pushing "+handle.BaseBranch+", without history and without the files that git ignores", nil)
		return repository.Push(ctx, base, handle.BaseBranch)
	})
}

func (c gitCarrier) fetch(ctx context.Context, offer *protocol.Event, sink func(io.Reader) error) error {
	var at gitremote.Pointer
	if json.Unmarshal([]byte(offer.Pointer), &at) != nil || !gitremote.Owns(c.id, at.Branch) {
		return protocol.Errorf(protocol.TransportError, "the executor names no branch of this lease's for its result, but %.200q", offer.Pointer)
	}
	err := c.withBase(ctx, func(repository *gitremote.Repository, base string, sent archive.Manifest) error {
		if err := repository.Fetch(ctx, at.Branch, at.Commit); err != nil {
			return err
		}
		return c.extract(ctx, repository, base, at.Commit, sent, sink)
	})
	if err != nil {
		failure := protocol.ErrorOf(err, protocol.TransportError)
		return protocol.Errorf(failure.Code, "the work on the branch %.300q could not be taken: %s", at.Branch, failure.Message)
	}
	return nil
}

func (c gitCarrier) extract(ctx context.Context, repository *gitremote.Repository, base, commit string, sent archive.Manifest, sink func(io.Reader) error) error {
	path := c.scratch("result.zip")
	submodules, err := repository.ExtractResult(ctx, base, commit, path, sent)
	if err != nil {
		return err
	}
	if len(submodules) > 0 {
		c.note(fmt.Sprintf("the executor sent no files of the repositories that the task made, such as %.300q", submodules[0]), nil)
	}
	result, err := os.Open(path)
	if err != nil {
		return err
	}
	defer result.Close()
	return sink(result)
}

// fit takes out of the result that has arrived what has no place in the source, and keeps that with the lease.
func (c gitCarrier) fit(ctx context.Context) error {
	sent, manifest, err := c.workspace.Sent()
	if err != nil {
		return err
	}
	sent.Close()
	sources := map[string]string{}
	for _, resource := range c.current().Environment.Resources {
		sources[resource.Name] = resource.Source
	}
	defer os.RemoveAll(c.scratch())
	aside := filepath.Join(c.delegator.leaseDir(c.id), "aside.zip")
	first, err := gitremote.Fit(ctx, c.workspace.ResultPath(), aside, c.scratch(), manifest, sources)
	if resource, rel, found := strings.Cut(first, "/"); found {
		c.notice(protocol.Notice{Kind: protocol.NoticeSetAside, Resource: resource, Path: rel, SavedAs: aside})
	}
	return err
}

func (c gitCarrier) remove(ctx context.Context) error {
	if c.current().Route.Keep {
		return nil
	}
	return c.inScratch(func(repository *gitremote.Repository) error { return repository.RemoveBranches(ctx, c.id) })
}
