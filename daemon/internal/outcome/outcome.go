// Package outcome names how a lease has ended, in the same way for both roles.
package outcome

import "github.com/awcp-mount/awcp-mount/protocol"

// Of returns the final state of a lease that ends with failure, which may be nil.
func Of(failure *protocol.Error) protocol.State {
	switch {
	case failure == nil:
		return protocol.StateCompleted
	case failure.Code == protocol.Cancelled:
		return protocol.StateCancelled
	case failure.Code == protocol.Expired:
		return protocol.StateExpired
	}
	return protocol.StateError
}
