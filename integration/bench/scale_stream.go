package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"
)

func measureStream(ctx context.Context, t *trial, gib int) ([]figure, error) {
	original, copied := filepath.Join(t.source, largeFile), "copy"
	if err := errors.Join(os.Mkdir(t.source, 0o755), createFile(original, noise(int64(gib)<<30))); err != nil {
		return nil, err
	}
	want, err := checksum(ctx, t, original)
	if err != nil {
		return nil, err
	}
	// The checksum is on the clock here, since a second pass would double a long wait.
	read, err := stream(ctx, t, "read", func(ctx context.Context, t *trial) (time.Duration, error) {
		if err := t.mountAndWait(ctx); err != nil {
			return 0, err
		}
		got, err := checksum(ctx, t, filepath.Join(t.view, largeFile))
		return got.took, errors.Join(err, got.check(want))
	})
	if err != nil {
		return nil, err
	}
	write, err := stream(ctx, t, "write", func(ctx context.Context, t *trial) (time.Duration, error) {
		took, err := t.timeWrite(ctx, dd(filepath.Join(t.view, copied), original))
		if err != nil {
			return 0, err
		}
		got, err := checksum(ctx, t, filepath.Join(t.source, copied))
		return took, errors.Join(err, got.check(want))
	})
	return append(read, write...), err
}

func checksum(ctx context.Context, t *trial, path string) (outcome, error) {
	return t.timeOutput(ctx, command{"sh", "-c", `cksum < "$0"`, path})
}

// stream gives one direction a share of its own.
func stream(ctx context.Context, t *trial, direction string, move func(context.Context, *trial) (time.Duration, error)) (figures []figure, err error) {
	err = t.withShare(ctx, t.source, func(ctx context.Context, t *trial) error {
		took, err := move(ctx, t)
		if err != nil {
			return err
		}
		client, daemon, err := usageOfBoth(t.client, t.daemon)
		figures = []figure{
			timeFigure(direction, took),
			bytesFigure(direction+": peak RSS, mount", client.peakRSS),
			bytesFigure(direction+": peak RSS, daemon", daemon.peakRSS),
		}
		return err
	})
	return figures, err
}
