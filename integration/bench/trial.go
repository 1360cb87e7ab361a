package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A trial is one row done once, on a pristine source.
type trial struct {
	*benchmark
	link   link
	dir    string // everything of this trial but the mount point
	source string
	view   string // where the work sees the source; only children may touch it

	mounter *mounter // nil on the local disk
	// daemon is ours, and client the process that serves the view. Each is set once it runs.
	daemon, client *service

	cleanups []func() error
}

// inTrial gives do a trial whose source does not exist yet, and cleans up after it.
func (b *benchmark) inTrial(ctx context.Context, l link, do func(context.Context, *trial) error) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, b.timeout, fmt.Errorf("trial exceeded -timeout %v", b.timeout))
	defer cancel()
	t := &trial{benchmark: b, link: l}
	if t.dir, err = os.MkdirTemp(b.dir, ""); err != nil {
		return err
	}
	t.onClose(func() error { return os.RemoveAll(t.dir) })
	defer func() { err = errors.Join(err, t.close()) }()
	t.source = filepath.Join(t.dir, "source")
	t.view = t.source
	return do(ctx, t)
}

func (b *benchmark) runTrial(ctx context.Context, r row, p peer, l link) (got outcome, err error) {
	err = b.inTrial(ctx, l, func(ctx context.Context, t *trial) (err error) {
		if err := t.setUp(ctx, r, p); err != nil {
			return err
		}
		if got, err = r.measure(ctx, t); err != nil {
			return err
		}
		// Unmounting drains the queue, so looking after it would hide late writes.
		got.tree, err = describeTree(t.source)
		return err
	})
	return got, err
}

// setUp does all that comes before any row's clock.
func (t *trial) setUp(ctx context.Context, r row, p peer) error {
	if err := t.corpus.copyTo(ctx, t.source); err != nil {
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

// timeWrite times commands that change the view, until the source holds the
// result. Writes arrive in order, so it does once a later marker has arrived.
func (t *trial) timeWrite(ctx context.Context, commands ...command) (time.Duration, error) {
	const marker = "marker"
	if err := t.mountAndWait(ctx); err != nil {
		return 0, err
	}
	mark := command{"sh", "-c", `: > "$0"`, filepath.Join(t.view, marker)}
	start := time.Now()
	if err := runAll(ctx, append(commands, mark)...); err != nil {
		return 0, err
	}
	if err := poll(ctx, exists(filepath.Join(t.source, marker))); err != nil {
		return 0, fmt.Errorf("wait for the marker at the source: %w", err)
	}
	return time.Since(start), nil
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

// timeOutput times a command whose output is the evidence of its work.
func (t *trial) timeOutput(ctx context.Context, c command) (outcome, error) {
	start := time.Now()
	output, err := c.run(ctx)
	took := time.Since(start)
	return outcome{took: took, output: t.outputLines(output)}, err
}
