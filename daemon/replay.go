package daemon

import (
	"context"

	"github.com/awcp-mount/awcp-mount/daemon/internal/replay"
)

// ReplayOptions choose a part of a bundle.
type ReplayOptions struct {
	// Checkpoint is where to stop, by default at the last. With "start", Replay only checks.
	Checkpoint string
	// Resource is needed only if the bundle changes several.
	Resource string
}

// Replayed tells what Replay did.
type Replayed struct {
	Resource   string `json:"resource"`
	Checkpoint string `json:"checkpoint"`
	Added      int    `json:"added"`
	Changed    int    `json:"changed"`
	Removed    int    `json:"removed"`
	// Digest is a SHA-256, in hex, of the paths counted. It is the same wherever they are replayed.
	Digest string `json:"digest"`
	// Notable lists new or changed files that other programs may run, such as hooks.
	Notable []string `json:"notable,omitempty"`
}

// Replay applies the bundle in a file to dir, which must be a copy of the tree
// that the lease began with. If it is not, or the bundle is damaged, nothing is
// changed. It needs no running daemon.
func Replay(ctx context.Context, file, dir string, options ReplayOptions) (Replayed, error) {
	result, err := replay.Run(ctx, replay.Options{Bundle: file, Dir: dir, Checkpoint: options.Checkpoint, Resource: options.Resource})
	return Replayed(result), err
}
