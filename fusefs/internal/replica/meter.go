package replica

import (
	"slices"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/cache"
)

func (r *Replica) countRead(blocks []*cache.Block) {
	if r.config.CountRead != nil {
		r.config.CountRead(!slices.ContainsFunc(blocks, loading))
	}
}

// Queued is queue.Queue's Depth.
func (r *Replica) Queued() (ops, bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.queue.Depth()
}
