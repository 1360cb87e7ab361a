package protocol

// A Request asks a delegator to delegate a task. Zero fields take their defaults.
type Request struct {
	ExecutorURL string      `json:"executorUrl"`
	Environment Environment `json:"environment"`
	Task        Task        `json:"task"`
	Terms
	// Token is an addition: what the executor wants to be shown.
	Token string `json:"token,omitempty"`
}

// Terms are what the owner decides about any lease.
type Terms struct {
	// TTL defaults to an hour.
	TTL Seconds `json:"ttlSeconds,omitempty"`
	// AccessMode defaults to ReadWrite. ReadOnly overrides each resource's mode.
	AccessMode AccessMode `json:"accessMode,omitempty"`
	// Strict is an addition, as in Handle.
	Strict bool `json:"strict,omitempty"`
}

// A Delegation is a delegator's record of one lease.
type Delegation struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	// PeerURL is empty for a share.
	PeerURL     string      `json:"peerUrl"`
	Environment Environment `json:"environment"`
	Task        Task        `json:"task"`
	LeaseConfig LeaseConfig `json:"leaseConfig"`
	Retention   Millis      `json:"retentionMs"`
	CreatedAt   Time        `json:"createdAt"`
	UpdatedAt   Time        `json:"updatedAt"`

	ExecutorWorkDir     *WorkDir     `json:"executorWorkDir,omitempty"`
	ExecutorConstraints *Constraints `json:"executorConstraints,omitempty"`
	ExecutorRetention   Millis       `json:"executorRetentionMs,omitempty"`
	ActiveLease         *Lease       `json:"activeLease,omitempty"`
	// Transport is an addition.
	Transport Transport `json:"transport,omitempty"`

	Result *Result `json:"result,omitempty"`
	Error  *Error  `json:"error,omitempty"`
}

// A ShareRequest asks a delegator to lend one directory to whoever holds a key.
// There is no executor, and the lease is served only while the asker stays.
type ShareRequest struct {
	// Resume names a share to go on with, in place of a new lease. It must
	// still be open, and have been asked for in the same way.
	Resume    string `json:"resume,omitempty"`
	Dir       string `json:"dir"`
	PublicKey string `json:"publicKey"`
	// Listen is the TCP address to serve on.
	Listen      string `json:"listen"`
	Description string `json:"description"`
	Terms
}

// A Share answers a ShareRequest.
type Share struct {
	DelegationID string `json:"delegationId"`
	// Address is what Listen came to.
	Address  string `json:"address"`
	Resource string `json:"resource"`
	Lease    Lease  `json:"lease"`
	Handle   Handle `json:"transportHandle"`
}

// An Outcome is how the holder of a share ends it.
type Outcome struct {
	Summary string `json:"summary"`
	Error   *Error `json:"error,omitempty"`
}
