package protocol

// A View says whether a task sees the source itself or a copy.
type View string

// The views.
const (
	ViewLive   View = "live"
	ViewFrozen View = "frozen"
)

// A Manifest is an addition: it tells a task what it has been lent. It holds no path of the owner's machine.
type Manifest struct {
	// Version is that of this format, which is "1".
	Version      string             `json:"version"`
	DelegationID string             `json:"delegationId"`
	Resources    []ManifestResource `json:"resources"`
	Grants       Grants             `json:"grants"`
	ExpiresAt    Time               `json:"expiresAt"`
	View         View               `json:"view"`
	// Notes are the owner's, oldest first.
	Notes []string `json:"notes,omitempty"`
}

// A ManifestResource is a folder beside the one that holds the manifest.
type ManifestResource struct {
	Name string     `json:"name"`
	Mode AccessMode `json:"mode"`
}
