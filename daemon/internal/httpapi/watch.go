package httpapi

import (
	"context"
	"errors"
	"io"
	"time"
)

// A Watch ends an exchange in which nothing moves.
type Watch struct {
	limit  time.Duration
	timer  *time.Timer
	cancel context.CancelCauseFunc
}

// NewWatch returns a context that ends when limit passes with no read from one of the Watch's readers.
func NewWatch(ctx context.Context, limit time.Duration) (context.Context, *Watch) {
	w := &Watch{limit: limit}
	ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(limit, func() { w.cancel(errors.New("the connection fell silent")) })
	return ctx, w
}

// Stop ends the context.
func (w *Watch) Stop() {
	w.timer.Stop()
	w.cancel(context.Canceled)
}

// Reader returns r, with each read counting as movement.
func (w *Watch) Reader(r io.Reader) io.Reader { return watched{w, r} }

type watched struct {
	watch *Watch
	from  io.Reader
}

func (w watched) Read(into []byte) (int, error) {
	w.watch.timer.Reset(w.watch.limit)
	return w.from.Read(into)
}
