package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

// A benchmark is what all trials of a run share.
type benchmark struct {
	options
	dir      string // scratch space; never holds a mount point
	started  time.Time
	failures atomic.Int32
}

// runBenchmark prints each part of the report as soon as it is measured.
func runBenchmark(ctx context.Context, opts options) (err error) {
	versions, err := describeVersions(ctx, opts)
	if err != nil {
		return err
	}
	b := &benchmark{options: opts, started: time.Now()}
	if b.dir, err = makeTempDir("awcp-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()

	fmt.Printf("- Hardware: %s\n- Kernel: %s\n- Versions: %s\n", describeHardware(), describeKernel(), versions)
	fmt.Printf("- A time is the median of %d trials. † ran once, and ‡ once beside other waiting trials. ≥ was stopped unfinished.\n", b.repeats)
	for _, c := range b.corpora {
		b.reportCorpus(ctx, c)
	}
	b.reportDelegations(ctx)
	b.reportScales(ctx)
	if n := b.failures.Load(); n > 0 && ctx.Err() == nil {
		return fmt.Errorf("%d measurements failed; the reasons are above", n)
	}
	return context.Cause(ctx)
}

func (b *benchmark) progress(what, result string) {
	fmt.Fprintf(os.Stderr, "[%v] %s: %s\n", time.Since(b.started).Round(time.Second), what, result)
}

// fail lets the run go on, and makes it fail in the end.
func (b *benchmark) fail(what string, err error) {
	b.failures.Add(1)
	if !errors.Is(err, context.Canceled) { // An interrupt is reported once, in the end.
		b.progress(what, fmt.Sprintf("%s: %v", failedText, err))
	}
}

func median(times []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
