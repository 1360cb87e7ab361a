package protocol

// An ApprovalKind says why a task is waiting for its owner.
type ApprovalKind string

// The kinds of approval.
const (
	// ApprovalChange is a mutation of a path that Grants.Ask names.
	ApprovalChange ApprovalKind = "change"
	// ApprovalMaxWrite and ApprovalMaxDeletes are mutations past a limit.
	ApprovalMaxWrite   ApprovalKind = "maxWrite"
	ApprovalMaxDeletes ApprovalKind = "maxDeletes"
	// ApprovalQuestion is one that the task has asked in words.
	ApprovalQuestion ApprovalKind = "question"
)

// An Approval is an addition: a request that waits for the owner's Decision.
type Approval struct {
	ID           string       `json:"id"`
	DelegationID string       `json:"delegationId"`
	Kind         ApprovalKind `json:"kind"`
	// Action, Resource, Path and NewPath are as in an Entry, except that Action may be append. Rule is the pattern that matched.
	Action   string `json:"action,omitempty"`
	Resource string `json:"resource,omitempty"`
	Path     string `json:"path,omitempty"`
	NewPath  string `json:"newPath,omitempty"`
	Rule     string `json:"rule,omitempty"`
	// Question is the task's own text.
	Question  string `json:"question,omitempty"`
	CreatedAt Time   `json:"createdAt"`
	// ExpiresAt is when it counts as denied.
	ExpiresAt Time `json:"expiresAt"`
}

// A Decision answers an Approval. The zero Decision denies.
type Decision struct {
	Approve bool `json:"approve"`
	// ForLease also approves all that the same rule or limit would hold from now on.
	ForLease bool `json:"forLease,omitempty"`
	// Answer is set if Reason is meant as the answer to a question. Any other request then goes on waiting.
	Answer bool `json:"answer,omitempty"`
	// Reason is optional. For a question that is approved, it is the answer.
	Reason string `json:"reason,omitempty"`
}
