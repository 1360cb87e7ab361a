// Package replay applies a bundle to another copy of the tree that its lease began with.
package replay

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	"github.com/awcp-mount/awcp-mount/daemon/internal/bundle"
	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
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

// Run replays a bundle. Nothing is removed or replaced until it and the directory have
// been checked and all new content is durable. From then on, the end of ctx does not stop it.
func Run(ctx context.Context, options Options) (result Result, err error) {
	source, err := os.Open(options.Bundle)
	if err != nil {
		return result, err
	}
	defer source.Close()
	work, err := bundle.Read(ctx, source, options.Resource, options.Checkpoint)
	if err != nil {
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
	if work.Checkpoint == protocol.CheckpointStart {
		err, work.Changes = changeset.Check(ctx, target.Dir(name), work.Changes), nil
	} else {
		_, err = changeset.Apply(ctx, target.Dir(name), work.Changes, changeset.Refuse, "replay-"+rand.Text())
	}
	return resultOf(work), errors.Join(explain(err), target.Close())
}

func explain(err error) error {
	_, mismatch := errors.AsType[changeset.Mismatch](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, changeset.ErrPartly):
		return fmt.Errorf("the directory is only partly replayed: %w; replay on a fresh copy", err)
	case mismatch:
		return fmt.Errorf("nothing was changed: the directory is not the tree that the lease began with: %w; replay on a copy of that tree", err)
	}
	return fmt.Errorf("nothing was changed: %w", err)
}

func resultOf(work bundle.Work) Result {
	result, hash := Result{Resource: work.Resource, Checkpoint: work.Checkpoint}, sha256.New()
	for _, c := range work.Changes {
		switch {
		case c.After == nil:
			result.Removed++
			fmt.Fprintf(hash, "%s\x00\x00", c.Path)
			continue
		case c.Before == nil:
			result.Added++
		default:
			result.Changed++
		}
		var sum changeset.Sum
		if c.After.Regular() {
			sum = c.After.Sum
		}
		fmt.Fprintf(hash, "%s\x00%o %x %s\x00", c.Path, uint32(c.After.Mode), sum, c.After.Target)
		if !c.After.IsDir() && export.Notable(c.Path) && c.Substantial() {
			result.Notable = append(result.Notable, c.Path)
		}
	}
	result.Digest = fmt.Sprintf("%x", hash.Sum(nil))
	return result
}
