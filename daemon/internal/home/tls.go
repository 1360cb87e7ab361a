package home

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const certificateName = "executor.pem"

// Certificate returns the executor's own TLS certificate, and makes one on first use.
func Certificate(home string) (tls.Certificate, error) {
	path := filepath.Join(home, certificateName)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path, newCertificate()); err != nil && !errors.Is(err, fs.ErrExist) {
			return tls.Certificate{}, err
		}
	}
	return tls.LoadX509KeyPair(path, path)
}

// newCertificate needs no names, since peers pin its key.
func newCertificate() string {
	// None of these calls can fail for a P-256 key from crypto/rand.
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "awcp-mount executor"}, NotBefore: time.Now(), NotAfter: time.Now().AddDate(100, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	certificate, _ := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, _ := x509.MarshalPKCS8PrivateKey(key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}
