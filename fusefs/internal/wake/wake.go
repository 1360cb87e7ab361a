// Package wake tells a goroutine that it has something to look at.
package wake

// A Signal receives once after any number of calls to Raise.
type Signal chan struct{}

// New returns a Signal that is not raised.
func New() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
