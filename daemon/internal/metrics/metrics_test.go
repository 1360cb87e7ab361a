package metrics

import (
	"testing"
	"time"
)

func TestATimerDoesNotAllocate(t *testing.T) {
	timer := New("executor").Timers("test_seconds", "A test.")("lookup")
	if n := testing.AllocsPerRun(100, func() { timer(time.Millisecond) }); n != 0 {
		t.Errorf("%v allocations for each observation", n)
	}
}
