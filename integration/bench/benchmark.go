package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// slowTrial is how long a first trial may take for its cell to be repeated.
const slowTrial = 15 * time.Second

// A benchmark is what all trials of a run share.
type benchmark struct {
	options
	dir      string // scratch space; never holds a mount point
	corpus   *corpus
	failures int
}

// A cell holds the trials of one row on one peer and link.
type cell struct {
	row  row
	peer peer
	link link // zero for the local disk

	times  []time.Duration
	slow   bool // not repeated, because of slowTrial
	failed bool
}

func (c *cell) String() string {
	if c.peer.isLocal() {
		return fmt.Sprintf("%s, %s", c.row, c.peer)
	}
	return fmt.Sprintf("%s, %s, %s", c.row, c.peer, c.link)
}

func runBenchmark(ctx context.Context, opts options) (err error) {
	versions, err := describeVersions(ctx, opts)
	if err != nil {
		return err
	}
	b := &benchmark{options: opts}
	if b.dir, err = makeTempDir("awcp-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if b.corpus, err = buildCorpus(ctx, opts.corpusFolder, b.dir); err != nil {
		return fmt.Errorf("build the corpus: %w", err)
	}

	r := report{options: opts, facts: []string{
		"Hardware: " + describeHardware(),
		"Kernel: " + describeKernel(),
		"Versions: " + versions,
		"Corpus: " + b.corpus.String(),
	}}
	for _, row := range opts.rows {
		cells, err := b.measureRow(ctx, row)
		if err != nil {
			return err
		}
		r.cells = append(r.cells, cells...)
	}
	fmt.Print(r.markdown())
	b.reportDelegations(ctx)
	b.reportScales(ctx)
	if b.failures > 0 {
		return fmt.Errorf("%d measurements failed; the reasons are above", b.failures)
	}
	return nil
}

// fail lets the run go on, and makes it fail in the end.
func (b *benchmark) fail(what string, err error) {
	b.failures++
	fmt.Fprintf(os.Stderr, "%s: %s: %v\n", what, failedText, err)
}

// measureRow lets the cells take turns, so that a busy spell on the machine
// does not fall on one peer alone.
func (b *benchmark) measureRow(ctx context.Context, r row) ([]*cell, error) {
	reference, err := b.runTrial(ctx, r, localPeer, link{})
	if err != nil {
		return nil, fmt.Errorf("%s, reference on the local disk: %w", r, err)
	}
	cells := b.cellsOf(r)
	for range b.repeats {
		for _, c := range cells {
			if c.slow || c.failed {
				continue
			}
			err := b.sample(ctx, c, reference)
			if err != nil && ctx.Err() != nil {
				return nil, err
			}
			if err != nil {
				c.failed = true
				b.fail(c.String(), err)
			}
		}
	}
	return cells, nil
}

func (b *benchmark) cellsOf(r row) []*cell {
	var cells []*cell
	for _, p := range b.peers {
		if p.isLocal() {
			cells = append(cells, &cell{row: r, peer: p})
			continue
		}
		for _, l := range b.links {
			cells = append(cells, &cell{row: r, peer: p, link: l})
		}
	}
	return cells
}

// sample adds one checked trial to c.
func (b *benchmark) sample(ctx context.Context, c *cell, reference outcome) error {
	start := time.Now()
	got, err := b.runTrial(ctx, c.row, c.peer, c.link)
	if err != nil {
		return err
	}
	if err := got.check(reference); err != nil {
		return err
	}
	c.times = append(c.times, got.took)
	c.slow = b.repeats > 1 && len(c.times) == 1 && time.Since(start) > slowTrial
	fmt.Fprintf(os.Stderr, "%s: %s\n", c, formatDuration(got.took))
	return nil
}

func median(times []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
