package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
)

// A trial is one row done once, on a pristine source.
type trial struct {
	*benchmark
	peer      peer
	link      link
	corpusDir string // the repository that the source is a copy of
	dir       string // everything of this trial but the mount point
	source    string
	view      string // where the work sees the source; only children may touch it

	// awaitStart returns once the clock may run. It can be called again.
	awaitStart func()

	proxy   *netsim.Proxy // nil on loopback
	mounter *mounter      // nil on the local disk
	// daemon is ours, and client the process that serves the view. Each is set once it runs.
	daemon, client *service

	cleanups []func() error
}

// inTrial gives do a trial whose source does not exist yet, and cleans up after it.
func (b *benchmark) inTrial(ctx context.Context, l link, do func(context.Context, *trial) error) (err error) {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, b.timeout, fmt.Errorf("trial exceeded -timeout %v", b.timeout))
	defer cancel()
	t := &trial{benchmark: b, link: l, awaitStart: startAtOnce}
	if t.dir, err = os.MkdirTemp(b.dir, ""); err != nil {
		return err
	}
	t.onClose(func() error { return os.RemoveAll(t.dir) })
	defer func() { err = errors.Join(err, t.close()) }()
	t.source = filepath.Join(t.dir, "source")
	t.view = t.source
	return do(ctx, t)
}

// setUp does all that comes before any row's clock.
func (t *trial) setUp(ctx context.Context, r row, p peer) error {
	if err := copyRepository(ctx, t.source, t.corpusDir); err != nil {
		return err
	}
	if r.prepare != nil {
		if err := r.prepare(ctx, t); err != nil {
			return err
		}
	}
	return t.lend(ctx, p)
}

// lend starts the peer's servers, and leaves the disk at rest.
func (t *trial) lend(ctx context.Context, p peer) (err error) {
	t.peer = p
	if !p.isLocal() {
		if err := t.makeMountPoint(); err != nil {
			return err
		}
		if t.mounter, err = p.lend(ctx, t); err != nil {
			return err
		}
	}
	return syncDisk(t.dir)
}

// onClose adds a step to clean-up. The steps run last first, like deferred calls.
func (t *trial) onClose(cleanup func() error) {
	t.cleanups = append(t.cleanups, cleanup)
}

func (t *trial) close() error {
	var err error
	for _, cleanup := range slices.Backward(t.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

// makeTempDir returns a path spelled as the mount table would spell it.
func makeTempDir(prefix string) (string, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	if parent, err = filepath.EvalSymlinks(parent); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, prefix)
}
