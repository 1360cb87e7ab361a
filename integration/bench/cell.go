package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A job is a row on a corpus, and what it gives on the local disk.
type job struct {
	row
	corpus    string
	corpusDir string
	reference outcome
}

// A cell holds the trials of one job on one peer and link.
type cell struct {
	job  *job
	peer peer
	link link // loopback for the local disk

	times []time.Duration
	// atLeast says that the last trial was stopped, and that its time is a lower bound.
	atLeast bool
	state   cellState
}

// A cellState says why a cell takes no more trials.
type cellState int

const (
	open cellState = iota
	ranOnce
	ranTogether
	failed
)

func (c *cell) String() string {
	return fmt.Sprintf("%s, %s, %s, %s", c.job.corpus, c.job.name, c.peer, c.link)
}

// sample adds one checked trial to c. The trial calls awaitStart before its clock.
func (b *benchmark) sample(ctx context.Context, c *cell, awaitStart func()) {
	got, err := b.runTrial(ctx, c, awaitStart)
	if err == nil && !got.stopped {
		err = got.check(c.job.reference)
	}
	if err != nil {
		c.state = failed
		b.fail(c.String(), err)
		return
	}
	c.times, c.atLeast = append(c.times, got.took), got.stopped
	b.progress(c.String(), formatBound(got.stopped)+formatDuration(got.took))
}

func (b *benchmark) runTrial(ctx context.Context, c *cell, awaitStart func()) (got outcome, err error) {
	err = b.inTrial(ctx, c.link, func(ctx context.Context, t *trial) (err error) {
		t.corpusDir, t.awaitStart = c.job.corpusDir, awaitStart
		if err := t.setUp(ctx, c.job.row, c.peer); err != nil {
			return err
		}
		got, err = c.job.measure(ctx, t)
		if errors.Is(err, errOverLimit) {
			got = outcome{took: b.limit, stopped: true}
			return nil
		}
		if err != nil {
			return err
		}
		// Unmounting drains the queue, so looking after it would hide late writes.
		got.tree, err = describeTree(t.source)
		return err
	})
	return got, err
}
