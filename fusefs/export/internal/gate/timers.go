package gate

import (
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// timers take how long the gate spends on an op, by its kind. That of OpSync takes each call of Sync.
type timers [wire.OpSync + 1]func(time.Duration)

func newTimers(timerOf func(kind string) func(time.Duration)) (t timers) {
	for kind := wire.OpMake; timerOf != nil && kind <= wire.OpSync; kind++ {
		t[kind] = timerOf(kind.String())
	}
	return t
}

func (t *timers) since(kind wire.OpKind, began time.Time) {
	if int(kind) < len(t) && t[kind] != nil {
		t[kind](time.Since(began))
	}
}
