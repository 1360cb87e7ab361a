package task

import "strings"

// A tail keeps the end of what is written to it.
type tail struct {
	limit int
	data  []byte
}

func (t *tail) Write(data []byte) (int, error) {
	if t.data = append(t.data, data...); len(t.data) > 2*t.limit {
		t.data = append(t.data[:0], t.data[len(t.data)-t.limit-1:]...)
	}
	return len(data), nil
}

func (t *tail) String() string {
	text := string(t.data)
	if len(text) > t.limit {
		text = "…" + text[len(text)-t.limit:]
	}
	return strings.TrimSpace(strings.ToValidUTF8(text, "\ufffd"))
}
