package mux

import (
	"context"
	"errors"
	"sync"

	"github.com/awcp-mount/awcp-mount/mux/backoff"
)

// A Redialer keeps one link up for everyone who shares it.
type Redialer struct {
	ctx  context.Context
	stop context.CancelCauseFunc
	done chan struct{}

	mu      sync.Mutex
	link    *Link
	changed chan struct{}
}

// Redial keeps first, and calls dial for a successor whenever the link ends. It
// gives up when ctx ends or dial returns ErrRefused. first may be nil.
func Redial(ctx context.Context, first *Link, dial func(context.Context) (*Link, error)) *Redialer {
	r := &Redialer{done: make(chan struct{}), changed: make(chan struct{})}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	go func() {
		defer close(r.done)
		r.run(first, dial)
	}()
	return r
}

func (r *Redialer) run(link *Link, dial func(context.Context) (*Link, error)) {
	var retry backoff.Backoff
	for atOnce := true; ; atOnce = false {
		if link != nil && retry.Hold(func() { r.hold(link) }) {
			atOnce = true
		}
		if r.ctx.Err() != nil || (!atOnce && !retry.Wait(r.ctx)) {
			return
		}
		var err error
		if link, err = dial(r.ctx); errors.Is(err, ErrRefused) {
			r.stop(err)
			return
		}
	}
}

// hold offers link to callers until it ends.
func (r *Redialer) hold(link *Link) {
	r.mu.Lock()
	r.link = link
	close(r.changed)
	r.changed = make(chan struct{})
	r.mu.Unlock()
	select {
	case <-link.ctx.Done():
	case <-r.ctx.Done():
	}
	link.Close()
}

// Link waits for a live link. It fails when ctx ends or the Redialer has given up.
func (r *Redialer) Link(ctx context.Context) (*Link, error) {
	for {
		r.mu.Lock()
		link, changed := r.link, r.changed
		r.mu.Unlock()
		if link != nil && link.ctx.Err() == nil && ctx.Err() == nil {
			return link, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-r.ctx.Done():
			return nil, context.Cause(r.ctx)
		}
	}
}

// Close ends the link and stops dialling.
func (r *Redialer) Close() {
	r.stop(errClosed)
	<-r.done
}
