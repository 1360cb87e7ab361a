package protocol

// A View says whether a task sees the source itself or a copy.
type View string

// The views.
const (
	ViewLive   View = "live"
	ViewFrozen View = "frozen"
)

// A Manifest is an addition: it tells a task what it has been lent.
type Manifest struct {
	// Version is that of this format, which is "1".
	Version      string             `json:"version"`
	DelegationID string             `json:"delegationId"`
	Resources    []ManifestResource `json:"resources"`
	Grants       Grants             `json:"grants"`
	ExpiresAt    Time               `json:"expiresAt"`
	View         View               `json:"view"`
	// Sandbox is missing if the task is not confined.
	Sandbox *Confinement `json:"sandbox,omitempty"`
	// Notes are the owner's, oldest first.
	Notes []string `json:"notes,omitempty"`
}

// A ManifestResource is one lent directory.
type ManifestResource struct {
	Name string     `json:"name"`
	Mode AccessMode `json:"mode"`
	// Path is where the task finds it.
	Path string `json:"path,omitempty"`
}

// A Confinement tells a task what it can reach besides its resources.
type Confinement struct {
	// Kind is "namespaces", "landlock" or "seatbelt".
	Kind     string   `json:"kind"`
	Readable []string `json:"readable"`
	Writable []string `json:"writable"`
	// Network is "filtered", "open" or "none". A filtered one leads to Hosts, and to the machine's package registries.
	Network string   `json:"network"`
	Hosts   []string `json:"hosts,omitempty"`
}
