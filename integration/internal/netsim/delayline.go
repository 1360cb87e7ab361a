package netsim

import (
	"context"
	"io"
	"time"
)

const (
	slabSize = 256 << 10
	// maxSlabs bounds the data in flight at 32 MiB.
	maxSlabs = 128
	// maxChunks bounds the reads in flight, however small they are.
	maxChunks = 8192
	// maxQueue is how far reading runs ahead of a wire of limited rate. Beyond it
	// the sender is held back. Without it, a late timer would leave the wire idle.
	maxQueue = 20 * time.Millisecond
)

// A chunk is the outcome of one read: data or an error, never both.
type chunk struct {
	data []byte
	err  error
	due  time.Time
	// filled is the slab whose last bytes are data, if there is one.
	filled []byte
}

// A delayLine holds bytes back as its wire says. One goroutine calls fill and
// another next. Reads are packed into recycled slabs, so small messages take
// little of the budget and bulk data is neither copied nor left as garbage.
type delayLine struct {
	wire   *wire
	chunks chan chunk
	free   chan []byte

	allocated int    // slabs so far; belongs to fill
	lent      []byte // filled slab that the caller of next may still be reading
}

func newDelayLine(w *wire) *delayLine {
	return &delayLine{
		wire:   w,
		chunks: make(chan chunk, maxChunks),
		free:   make(chan []byte, maxSlabs),
	}
}

// fill reads src until it fails or ctx ends. It pauses while the line is full.
func (d *delayLine) fill(ctx context.Context, src io.Reader) {
	for slab := d.takeSlab(ctx); slab != nil; slab = d.takeSlab(ctx) {
		for room := slab; len(room) > 0; {
			n, err := src.Read(d.wire.burst(room))
			c := chunk{data: room[:n]}
			if room = room[n:]; len(room) == 0 {
				c.filled = slab
			}
			if n > 0 && !d.push(ctx, c) {
				return
			}
			if err != nil {
				d.push(ctx, chunk{err: err})
				return
			}
		}
	}
}

// takeSlab returns nil if ctx ends first.
func (d *delayLine) takeSlab(ctx context.Context) []byte {
	if len(d.free) == 0 && d.allocated < maxSlabs {
		d.allocated++
		return make([]byte, slabSize)
	}
	select {
	case slab := <-d.free:
		return slab
	case <-ctx.Done():
		return nil
	}
}

func (d *delayLine) push(ctx context.Context, c chunk) bool {
	var start time.Time
	start, c.due = d.wire.take(len(c.data))
	select {
	case d.chunks <- c:
		return sleepUntil(ctx, start.Add(-maxQueue))
	case <-ctx.Done():
		return false
	}
}

// next returns the oldest read once it is due. The data is valid until the
// following call.
func (d *delayLine) next(ctx context.Context) ([]byte, error) {
	if d.lent != nil {
		d.free <- d.lent
		d.lent = nil
	}
	var c chunk
	select {
	case c = <-d.chunks:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if !sleepUntil(ctx, c.due) {
		return nil, ctx.Err()
	}
	d.lent = c.filled
	return c.data, c.err
}

// sleepUntil returns false if ctx ends first.
func sleepUntil(ctx context.Context, when time.Time) bool {
	wait := time.Until(when)
	if wait <= 0 {
		return true
	}
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
