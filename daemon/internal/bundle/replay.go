package bundle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	"github.com/awcp-mount/awcp-mount/fusefs/export"
)

// Options say what to replay, and where.
type Options struct {
	Bundle, Dir string
	// Checkpoint defaults to the last. With "start", Dir and the bundle are only checked.
	Checkpoint string
	// Resource is needed only if the bundle changes several.
	Resource string
}

// A Result tells what a replay did.
type Result struct {
	Resource, Checkpoint    string
	Added, Changed, Removed int
	// Digest is the SHA-256, in hex, of the name, type, permissions and content of the paths counted.
	Digest string
	// Notable lists the files, new or with new content, that other programs may run, such as hooks.
	Notable []string
}

type replay struct {
	*plan
	bundle  *bundle
	dir     *export.Dir
	folders map[*item]*file // the mode and time that each directory is to be left with
	drafts  map[*item]string
}

// Replay applies a bundle to a copy of the tree that it starts from. Nothing is
// removed or replaced until both have been checked and all new content is
// durable. From then on, the end of ctx does not stop it.
func Replay(ctx context.Context, options Options) (result Result, err error) {
	source, err := os.Open(options.Bundle)
	if err != nil {
		return result, err
	}
	defer source.Close()
	r := &replay{folders: map[*item]*file{}, drafts: map[*item]string{}}
	if r.bundle, err = read(source); err != nil {
		return result, err
	}
	if r.plan, err = r.bundle.plan(options.Resource, options.Checkpoint); err != nil {
		return result, err
	}
	if err := r.bundle.verify(ctx, r.items); err != nil {
		return result, err
	}
	state, err := os.MkdirTemp("", "awcp-replay-")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(state)
	const name = "copy"
	target, err := export.Open(export.Config{Resources: []export.Resource{{Name: name, Dir: options.Dir}}, StateDir: state, AsOwner: true})
	if err != nil {
		return result, fmt.Errorf("cannot replay in %s: %w", options.Dir, err)
	}
	r.dir = target.Dir(name)
	if err := errors.Join(r.run(ctx), r.discardDrafts(), r.leave(), target.Close()); err != nil {
		return result, err
	}
	return r.result(), nil
}

func (r *replay) run(ctx context.Context) error {
	if err := r.prepare(ctx); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	if r.checkpoint == start {
		return nil
	}
	if err := r.commit(context.WithoutCancel(ctx)); err != nil {
		return fmt.Errorf("the directory is only partly replayed: %w; replay on a fresh copy", err)
	}
	return nil
}

func (r *replay) prepare(ctx context.Context) error {
	found, err := r.checkStart(ctx)
	if err != nil || r.checkpoint == start {
		return err
	}
	if err := r.draft(ctx); err != nil {
		return err
	}
	return r.checkStill(found)
}

func (r *replay) commit(ctx context.Context) error {
	if err := r.remove(); err != nil {
		return err
	}
	if err := r.install(); err != nil {
		return err
	}
	return r.checkEnd(ctx)
}

func (r *replay) result() Result {
	result, hash := Result{Resource: r.resource, Checkpoint: r.checkpoint}, sha256.New()
	for _, it := range r.items {
		switch {
		case r.checkpoint == start || it.onTheWay || (it.before == nil && it.after == nil):
			continue
		case it.after == nil:
			result.Removed++
			fmt.Fprintf(hash, "%s\x00\x00", it.path)
			continue
		case it.before == nil:
			result.Added++
		default:
			result.Changed++
		}
		fmt.Fprintf(hash, "%s\x00%o %x %s\x00", it.path, uint32(it.after.Mode), it.after.Sum, it.after.Target)
		if _, notable := r.dir.Permits(it.path, it.after.isDir()); notable && (!same(it.before, it.after) || it.before.Mode != it.after.Mode) {
			result.Notable = append(result.Notable, it.path)
		}
	}
	result.Digest = fmt.Sprintf("%x", hash.Sum(nil))
	return result
}
