package wake

import (
	"context"
	"sync"
)

// A Mailbox is a queue with no bound, and one taker.
type Mailbox[T any] struct {
	filled Signal

	mu    sync.Mutex
	items []T
}

// NewMailbox returns an empty one.
func NewMailbox[T any]() *Mailbox[T] { return &Mailbox[T]{filled: New()} }

// Put never blocks.
func (m *Mailbox[T]) Put(items ...T) {
	m.mu.Lock()
	m.items = append(m.items, items...)
	m.mu.Unlock()
	m.filled.Raise()
}

// Take waits for a Put, and returns all that is there, which may be nothing by then.
func (m *Mailbox[T]) Take(ctx context.Context) ([]T, error) {
	select {
	case <-m.filled:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	items := m.items
	m.items = nil
	return items, nil
}
