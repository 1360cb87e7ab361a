package protocol

// Freshness is an addition: how closely a task's live mount follows the source. What cannot be known is left out.
type Freshness struct {
	// Connected is unset while there is no link. The task then sees only what it has cached.
	Connected bool `json:"connected"`
	// RoundTrip is that of the latest heartbeat, which waits behind data like any other message.
	RoundTrip   Millis `json:"roundTripMs,omitempty"`
	LastContact Time   `json:"lastContact,omitzero"`
	// InFlight counts the task's operations that the source has not acknowledged, as of up to a quarter of a second ago.
	InFlight *int `json:"inFlight,omitempty"`
}
