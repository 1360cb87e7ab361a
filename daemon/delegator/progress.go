package delegator

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/workspace"
)

// progress returns what tells those who follow the lease of a long step, a few times a second.
func (l *lease) progress() workspace.Progress {
	const every = 200 * time.Millisecond
	var reported atomic.Int64
	began := time.Now()
	return func(step string, share float64) {
		if last, now := reported.Load(), int64(time.Since(began)); now-last > int64(every) && reported.CompareAndSwap(last, now) {
			l.note(step, new(min(1, share)))
		}
	}
}

// meter returns a writer that reports how much of total it has been given.
func (l *lease) meter(step string, total int64) io.Writer {
	return &meter{report: l.progress(), step: step, total: max(total, 1)}
}

type meter struct {
	report      workspace.Progress
	step        string
	done, total int64
}

func (m *meter) Write(data []byte) (int, error) {
	m.done += int64(len(data))
	m.report(m.step, float64(m.done)/float64(m.total))
	return len(data), nil
}
