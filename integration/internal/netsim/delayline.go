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
)

// A chunk is the outcome of one read: data or an error, never both.
type chunk struct {
	data []byte
	err  error
	due  time.Time
	// filled is the slab whose last bytes are data, if there is one.
	filled []byte
}

// A delayLine holds bytes back for a fixed time. One goroutine calls fill and
// another next. Reads are packed into recycled slabs, so small messages take
// little of the budget and bulk data is neither copied nor left as garbage.
type delayLine struct {
	delay  time.Duration
	chunks chan chunk
	free   chan []byte

	allocated int    // slabs so far; belongs to fill
	lent      []byte // filled slab that the caller of next may still be reading
}

func newDelayLine(delay time.Duration) *delayLine {
	return &delayLine{
		delay:  delay,
		chunks: make(chan chunk, maxChunks),
		free:   make(chan []byte, maxSlabs),
	}
}

// fill reads src until it fails or ctx ends. It pauses while the line is full.
func (d *delayLine) fill(ctx context.Context, src io.Reader) {
	for slab := d.takeSlab(ctx); slab != nil; slab = d.takeSlab(ctx) {
		for room := slab; len(room) > 0; {
			n, err := src.Read(room)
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
	c.due = time.Now().Add(d.delay)
	select {
	case d.chunks <- c:
		return true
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
	if wait := time.Until(c.due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	d.lent = c.filled
	return c.data, c.err
}
