package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"
)

// sandboxedScans are the rows that the sandbox could slow most: it checks each
// open, and they do little else.
var sandboxedScans = []scan{grep, taskGitStatus}

// measureSandbox compares tasks with and without it. The rows use the mount
// command, which starts no task and so confines nothing.
func measureSandbox(ctx context.Context, t *trial) (string, error) {
	original := filepath.Join(t.dir, "original")
	if _, err := commitCorpus(ctx, cryptoCorpus, original); err != nil {
		return "", err
	}
	if err := copyRepository(ctx, t.source, original); err != nil {
		return "", err
	}
	if err := errors.Join(t.serveDaemon(ctx), syncDisk(t.dir)); err != nil {
		return "", err
	}
	run := func(flags ...string) command {
		return append(append(command{"env", t.homeEnv(), t.binary, "run"}, flags...), t.source, "--")
	}
	if err := runAll(ctx, append(run(), "sh", "-c", `! touch "$0"`, filepath.Join(original, "outside"))); err != nil {
		return "", fmt.Errorf("see that this system confines a task: %w", err)
	}
	var times [3][2][]time.Duration // by place and by scan
	for range t.repeats {
		for place, p := range []struct {
			launcher command
			view     string
		}{{run(), "."}, {run("--no-sandbox"), "."}, {nil, t.source}} {
			took, err := probe(ctx, scanProbe, original, p.view, p.launcher...)
			if err != nil {
				return "", err
			}
			for s := range took {
				times[place][s] = append(times[place][s], took[s])
			}
		}
	}
	compare := func(s int) string {
		confined, free, local := median(times[0][s]), median(times[1][s]), median(times[2][s])
		return fmt.Sprintf("%s, which is %s the time with `--no-sandbox` and %s the local disk's", formatDuration(confined),
			formatRatio(confined.Seconds(), free.Seconds()), formatRatio(confined.Seconds(), local.Seconds()))
	}
	return fmt.Sprintf("In a task's sandbox, a warm `grep -r` of src/crypto takes %s. A warm `git status` takes %s.", compare(0), compare(1)), nil
}

// probeScans times each of sandboxedScans, warm. The view must give the original's output.
func probeScans(ctx context.Context, original, view string) (times []time.Duration, err error) {
	if view, err = filepath.Abs(view); err != nil {
		return nil, err
	}
	for _, s := range sandboxedScans {
		want, wantErr := warm(s)(ctx, &trial{view: original, awaitStart: startAtOnce})
		got, err := warm(s)(ctx, &trial{view: view, awaitStart: startAtOnce})
		if err := errors.Join(wantErr, err, got.check(want)); err != nil {
			return nil, err
		}
		times = append(times, got.took)
	}
	return times, nil
}
