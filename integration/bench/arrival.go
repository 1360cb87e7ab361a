package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// quietSpell is how long a source must stay unchanged for uploads to count as
// over. If they were not, the check of the source fails.
const quietSpell = time.Second

// timeWrite times commands that change the view, until the source holds the
// result. Where writes arrive in order, it does once a later marker has arrived.
// A write-back delay is a setting and not work, so it does not count.
func (t *trial) timeWrite(ctx context.Context, commands ...command) (time.Duration, error) {
	const marker = "marker"
	if err := t.mountAndWait(ctx); err != nil {
		return 0, err
	}
	mark := command{"sh", "-c", `: > "$0"`, filepath.Join(t.view, marker)}
	var idle time.Duration
	took, err := t.clock(ctx, func(ctx context.Context) error {
		if err := runAll(ctx, append(commands, mark)...); err != nil {
			return err
		}
		returned := time.Now()
		if err := poll(ctx, exists(filepath.Join(t.source, marker))); err != nil {
			return fmt.Errorf("wait for the marker at the source: %w", err)
		}
		if t.peer.writeBack == 0 {
			return nil
		}
		quiet, err := awaitQuiet(ctx, t.source)
		idle = min(quiet+t.peer.writeBack, time.Since(returned))
		return err
	})
	return took - idle, err
}

// awaitQuiet returns how long ago the last change under root was made.
func awaitQuiet(ctx context.Context, root string) (time.Duration, error) {
	for last := time.Now(); ctx.Err() == nil; {
		time.Sleep(quietSpell)
		newest, err := lastChange(root)
		if err != nil {
			return 0, err
		}
		if !newest.After(last) {
			return time.Since(newest), nil
		}
		last = newest
	}
	return 0, context.Cause(ctx)
}

// lastChange goes by ctime, since an upload sets mtime back.
func lastChange(root string) (last time.Time, err error) {
	err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		var stat unix.Stat_t
		if err == nil {
			err = unix.Lstat(path, &stat)
		}
		changed := time.Unix(stat.Ctim.Unix())
		if errors.Is(err, fs.ErrNotExist) {
			changed, err = time.Now(), nil
		}
		if changed.After(last) {
			last = changed
		}
		return err
	})
	return last, err
}
