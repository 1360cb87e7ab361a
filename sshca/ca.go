// Package sshca is the delegator's certificate authority.
//
// The CA signs two things for a lease: the executor's key, until the lease
// expires, and the delegator's host key. Both certificates name the lease as
// their only principal, so neither is of use for another lease.
package sshca

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/crypto/ssh"
)

// backdate keeps a fresh certificate valid when the clock is stepped back.
const backdate = 5 * time.Minute

// A CA issues and checks the certificates of one delegator.
type CA struct {
	signer ssh.Signer
}

// Open loads the CA key at path, and makes one there on first use.
func Open(path string) (*CA, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(NewKey().Private)
		// The library would otherwise write it in the temporary folder first, which tasks can read.
		err = renameio.WriteFile(path, text, 0o600, renameio.WithTempDir(filepath.Dir(path)))
	}
	if err != nil {
		return nil, fmt.Errorf("open the CA key: %w", err)
	}
	signer, err := ssh.ParsePrivateKey(text)
	if err != nil {
		return nil, fmt.Errorf("the CA key %s is damaged (%w); restore it, or delete it to get a new one, which ends every open lease", path, err)
	}
	return &CA{signer: signer}, nil
}

// PublicKey returns the key that pins this delegator, as an authorized_keys line.
func (ca *CA) PublicKey() string {
	return publicText(ca.signer.PublicKey())
}

// Issue certifies publicKey, an authorized_keys line, for one lease until expires.
func (ca *CA) Issue(lease, publicKey string, expires time.Time) (string, error) {
	key, err := parsePublic(publicKey)
	if err != nil {
		return "", fmt.Errorf("read the executor's public key: %w", err)
	}
	// Certificates count whole seconds. Rounding up keeps one valid for all of its lease.
	cert, err := ca.sign(lease, key, ssh.UserCert, uint64(expires.Add(time.Second-1).Unix()))
	if err != nil {
		return "", err
	}
	return publicText(cert), nil
}

func (ca *CA) sign(lease string, key ssh.PublicKey, kind uint32, validBefore uint64) (*ssh.Certificate, error) {
	cert := &ssh.Certificate{
		Key:             key,
		CertType:        kind,
		KeyId:           "awcp-" + lease,
		ValidPrincipals: []string{lease},
		ValidBefore:     validBefore,
	}
	// A host certificate is checked by the executor's clock, which may be far off.
	if kind == ssh.UserCert {
		cert.ValidAfter = uint64(time.Now().Add(-backdate).Unix())
	}
	if err := cert.SignCert(rand.Reader, ca.signer); err != nil {
		return nil, fmt.Errorf("sign a certificate: %w", err)
	}
	return cert, nil
}

// A Key is an ed25519 key pair in OpenSSH's text formats.
type Key struct {
	Private string
	Public  string
}

// NewKey makes a key pair.
func NewKey() Key {
	// None of these calls can fail for an ed25519 key from crypto/rand.
	public, private, _ := ed25519.GenerateKey(nil)
	block, _ := ssh.MarshalPrivateKey(private, "")
	sshPublic, _ := ssh.NewPublicKey(public)
	return Key{Private: string(pem.EncodeToMemory(block)), Public: publicText(sshPublic)}
}

func publicText(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func parsePublic(text string) (ssh.PublicKey, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	return key, err
}
