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
	// Storage is Archive by way of a bucket or an HTTP server.
	Storage Transport = "storage"
	// Git is Archive by way of a git remote.
	Git Transport = "git"
)

// Packed reports whether the task works on a copy, and its work comes back all at once.
func (t Transport) Packed() bool { return t == Archive || t.Indirect() }

// Indirect reports whether the copy travels by way of a third machine, which a Via names.
func (t Transport) Indirect() bool { return t == Storage || t == Git }

// Validate refuses a transport that is not spoken here.
func (t Transport) Validate() error {
	if t != Mount && t != SSHFS && !t.Packed() {
		return invalid("the transport %.20q is not mount, archive, sshfs, storage or git", t)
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

	// For Archive and Storage: the SHA-256 of the ZIP file, in hex. An Archive's is in the field
	// workspaceBase64, which is too large to be held in a Handle.
	Checksum string `json:"checksum,omitempty"`
	// Streamed is an addition: only changes are to come back, and the executor's snapshot
	// route is to have them. An Archive's file has then been uploaded ahead.
	Streamed bool `json:"streamed,omitempty"`
	// UnpackedBytes is an addition, which tells a well-packed archive from a bomb.
	UnpackedBytes int64 `json:"unpackedBytes,omitempty"`

	// For Storage: where to GET the ZIP file, with Headers, and where to PUT the result. Both work until ExpiresAt.
	DownloadURL string            `json:"downloadUrl,omitempty"`
	UploadURL   string            `json:"uploadUrl,omitempty"`
	ExpiresAt   Time              `json:"expiresAt,omitzero"`
	Headers     map[string]string `json:"headers,omitempty"`

	// For Git: the commit that has a folder for each resource, and its branch.
	RepoURL    string `json:"repoUrl,omitempty"`
	BaseBranch string `json:"baseBranch,omitempty"`
	BaseCommit string `json:"baseCommit,omitempty"`
	// Auth logs in at RepoURL. Our delegator never sends one.
	Auth *GitAuth `json:"auth,omitempty"`
	// Publish is an addition: the result is to be pushed although it is Streamed, since the owner keeps the branch.
	Publish bool `json:"publish,omitempty"`

	// For SSHFS. ExportLocator is the directory that holds the resources.
	Endpoint      *Endpoint   `json:"endpoint,omitempty"`
	ExportLocator string      `json:"exportLocator,omitempty"`
	Credential    *Credential `json:"credential,omitempty"`
}

// A GitAuth has a token for HTTP, a private key for SSH, or neither.
type GitAuth struct {
	Type       string `json:"type"`
	Token      string `json:"token,omitempty"`
	PrivateKey string `json:"privateKey,omitempty"`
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
	case h.Transport == Storage && (h.DownloadURL == "" || !checksumPattern.MatchString(h.Checksum)):
		return invalid("a storage handle needs downloadUrl and a checksum, in hex")
	case h.Transport == Git && (h.RepoURL == "" || h.BaseBranch == "" || !checksumPattern.MatchString(h.BaseCommit)):
		return invalid("a git handle needs repoUrl, baseBranch and baseCommit, in hex")
	case h.Transport == SSHFS && (h.Endpoint == nil || h.Endpoint.Host == "" || h.Credential == nil || !strings.HasPrefix(h.ExportLocator, "/")):
		return invalid("an sshfs handle needs endpoint, credential and an absolute exportLocator")
	}
	return h.Transport.Validate()
}
