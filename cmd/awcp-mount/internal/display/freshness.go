package display

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func freshness(f *protocol.Freshness) string {
	if f == nil {
		return ""
	}
	if f.LastContact.IsZero() {
		return "not connected yet"
	}
	parts := []string{"down, so the task sees only what it has cached"}
	if f.Connected {
		parts[0] = "up"
	}
	if f.RoundTrip > 0 {
		parts = append(parts, "round trip "+f.RoundTrip.Duration().Round(10*time.Microsecond).String())
	}
	parts = append(parts, "last contact "+max(0, time.Since(f.LastContact.Time)).Round(100*time.Millisecond).String()+" ago")
	if f.InFlight != nil {
		parts = append(parts, english.Plural(*f.InFlight, "operation", "")+" in flight")
	}
	return strings.Join(parts, "; ")
}
