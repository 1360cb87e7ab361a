package delegator

import (
	"io"
	"time"
)

// meter returns a writer that reports how much of total it has been given.
func (l *lease) meter(what string, total int64) io.Writer {
	return &meter{lease: l, what: what, total: max(total, 1), reported: time.Now()}
}

type meter struct {
	lease       *lease
	what        string
	done, total int64
	reported    time.Time
}

func (m *meter) Write(data []byte) (int, error) {
	const every = 200 * time.Millisecond
	if m.done += int64(len(data)); time.Since(m.reported) > every {
		m.reported = time.Now()
		m.lease.note(m.what, new(min(1, float64(m.done)/float64(m.total))))
	}
	return len(data), nil
}
