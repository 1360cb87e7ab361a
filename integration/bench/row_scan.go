package main

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	grepPattern = "TODO"

	// A warm scan lasts milliseconds, too little for one run to be steady. A trial
	// takes the median of warmRuns, or of as many as start within warmBudget.
	warmRuns   = 9
	warmBudget = time.Second
)

// A scan is a command that reads the whole view.
type scan func(view string) command

func gitStatus(view string) command {
	return git(view, "status", "--porcelain")
}

// taskGitStatus takes no index.lock, as under the GIT_OPTIONAL_LOCKS=0 that tasks get.
func taskGitStatus(view string) command {
	return git(view, "--no-optional-locks", "status", "--porcelain")
}

// grep prints a count for each file, so the check notices one that was missed.
func grep(view string) command {
	return command{"grep", "-r", "-c", "--exclude-dir=.git", grepPattern, view}
}

func cold(s scan) func(context.Context, *trial) (outcome, error) {
	return func(ctx context.Context, t *trial) (outcome, error) {
		start := time.Now()
		if err := t.mount(ctx); err != nil {
			return outcome{}, err
		}
		output, err := s(t.view).run(ctx)
		took := time.Since(start)
		return outcome{took: took, output: t.outputLines(output)}, err
	}
}

func warm(s scan) func(context.Context, *trial) (outcome, error) {
	return func(ctx context.Context, t *trial) (outcome, error) {
		first, err := cold(s)(ctx, t)
		if err != nil {
			return outcome{}, err
		}
		var times []time.Duration
		for end := time.Now().Add(warmBudget); len(times) < warmRuns && time.Now().Before(end); {
			start := time.Now()
			output, err := s(t.view).run(ctx)
			if err != nil {
				return outcome{}, err
			}
			times = append(times, time.Since(start))
			if !slices.Equal(t.outputLines(output), first.output) {
				return outcome{}, errors.New("a warm run's output differs from the cold run's")
			}
		}
		return outcome{took: median(times), output: first.output}, nil
	}
}
