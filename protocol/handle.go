package protocol

// A Transport is a way for a task to reach the lent files.
type Transport string

// Mount is an addition: a live mount over a link that the delegator dials.
const Mount Transport = "mount"

// A Handle tells the executor how to reach the files. Its transport decides which fields count.
type Handle struct {
	Transport Transport `json:"transport"`

	// For Mount: the certificate of the key in Accept, and the key that pins the delegator.
	Certificate string `json:"certificate,omitempty"`
	CAPublicKey string `json:"caPublicKey,omitempty"`
	// Strict makes every call in the mount wait for the source.
	Strict bool `json:"strict,omitempty"`
}

func (h *Handle) validate() error {
	if h.Transport != Mount {
		return invalid("unknown transport %.20q", h.Transport)
	}
	if h.Certificate == "" || h.CAPublicKey == "" {
		return invalid("a mount handle needs certificate and caPublicKey")
	}
	return nil
}
