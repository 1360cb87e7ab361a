package replica

import (
	"bytes"
	"math/bits"
	"sync"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

const leastSpare = 32 << 10

// spares reuses the buffers of writes whose size is a large power of two, as a
// copy's are. Left to the collector they would double the queue's memory.
// Each mount has its own, so that no lease's bytes can stray into another's.
type spares struct{ bySize [bits.UintSize]sync.Pool }

// pool returns nil for a size that is not kept.
func (s *spares) pool(size int) *sync.Pool {
	if size < leastSpare || size > wire.MaxWrite || bits.OnesCount(uint(size)) != 1 {
		return nil
	}
	return &s.bySize[bits.Len(uint(size))]
}

func (s *spares) clone(data []byte) []byte {
	if pool := s.pool(len(data)); pool != nil {
		if spare, ok := pool.Get().(*[]byte); ok {
			return append((*spare)[:0], data...)
		}
	}
	return bytes.Clone(data)
}

// reclaim takes the data of a durable op. An awaited one is still its caller's.
func (s *spares) reclaim(op *wire.Op) {
	if data, pool := op.Data, s.pool(cap(op.Data)); pool != nil && !op.Has(wire.Awaited) {
		pool.Put(&data)
	}
}
