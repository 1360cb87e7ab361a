package protocol

import (
	"regexp"
	"strings"
)

// A Transport is a way for a task to reach the lent files.
type Transport string

// The transports.
const (
	// Mount is an addition: a live mount over a link that the delegator dials.
	Mount Transport = "mount"
	// Archive sends a ZIP file, and gets one back as a snapshot.
	Archive Transport = "archive"
	// SSHFS is a live mount over plain SFTP, which the executor dials.
	SSHFS Transport = "sshfs"
)

// Validate refuses a transport that is not spoken here.
func (t Transport) Validate() error {
	if t != Mount && t != Archive && t != SSHFS {
		return invalid("the transport %.20q is not mount, archive or sshfs", t)
	}
	return nil
}

// A Handle tells the executor how to reach the files. Its transport decides which fields count.
type Handle struct {
	Transport Transport `json:"transport"`

	// Frozen is an addition, for Mount and SSHFS: the writable resources are served from a private fork.
	Frozen bool `json:"frozen,omitempty"`

	// For Mount: the certificate of the key in Accept.
	Certificate string `json:"certificate,omitempty"`
	// Strict makes every call in the mount wait for the source.
	Strict bool `json:"strict,omitempty"`
	// CAPublicKey pins the delegator. For SSHFS it is an addition.
	CAPublicKey string `json:"caPublicKey,omitempty"`

	// For Archive: the SHA-256 of the ZIP file, in hex. The file is in the field
	// workspaceBase64, which is too large to be held in a Handle.
	Checksum string `json:"checksum,omitempty"`
	// Streamed is an addition: the file has been uploaded instead, and only changes are to come back.
	Streamed bool `json:"streamed,omitempty"`
	// UnpackedBytes is an addition, which tells a well-packed archive from a bomb.
	UnpackedBytes int64 `json:"unpackedBytes,omitempty"`

	// For SSHFS. ExportLocator is the directory that holds the resources.
	Endpoint      *Endpoint   `json:"endpoint,omitempty"`
	ExportLocator string      `json:"exportLocator,omitempty"`
	Credential    *Credential `json:"credential,omitempty"`
}

// An Endpoint is an SSH server.
type Endpoint struct {
	Host string `json:"host"`
	Port uint16 `json:"port"`
	User string `json:"user"`
}

// A Credential is a key and its certificate, in OpenSSH's text formats.
type Credential struct {
	PrivateKey  string `json:"privateKey"`
	Certificate string `json:"certificate"`
}

var checksumPattern = regexp.MustCompile(`^[0-9a-fA-F]+$`)

func (h *Handle) validate() error {
	switch {
	case h.Transport == Mount && (h.Certificate == "" || h.CAPublicKey == ""):
		return invalid("a mount handle needs certificate and caPublicKey")
	case h.Transport == Archive && !checksumPattern.MatchString(h.Checksum):
		return invalid("an archive handle needs a checksum, in hex")
	case h.Transport == SSHFS && (h.Endpoint == nil || h.Endpoint.Host == "" || h.Credential == nil || !strings.HasPrefix(h.ExportLocator, "/")):
		return invalid("an sshfs handle needs endpoint, credential and an absolute exportLocator")
	}
	return h.Transport.Validate()
}
