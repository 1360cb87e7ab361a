package main

import (
	"context"
	"errors"
	"time"
)

// limitSlack keeps "at least -limit" true for the rows that pause on the clock
// and then leave the pause out of their time.
const limitSlack = rcloneWriteBack + 3*quietSpell

var errOverLimit = errors.New("stopped at -limit")

func timed(do func() error) (time.Duration, error) {
	start := time.Now()
	err := do()
	return time.Since(start), err
}

// clock times a row's work. It stops a rival's with errOverLimit.
func (t *trial) clock(ctx context.Context, work func(context.Context) error) (time.Duration, error) {
	t.awaitStart()
	if t.peer.rival {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, t.limit+limitSlack, errOverLimit)
		defer cancel()
	}
	return timed(func() error { return work(ctx) })
}

// timeOutput times a command whose output is the evidence of its work.
func (t *trial) timeOutput(ctx context.Context, c command) (outcome, error) {
	var output string
	took, err := t.clock(ctx, func(ctx context.Context) (err error) {
		output, err = c.run(ctx)
		return err
	})
	return outcome{took: took, output: t.outputLines(output)}, err
}
