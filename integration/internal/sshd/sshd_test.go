package sshd

import (
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

func needBinary(t *testing.T) {
	if _, err := os.Stat(Binary); err != nil {
		testenv.Skip(t, err.Error())
	}
	if err := makePrivilegeSeparationDir(); err != nil {
		testenv.Skip(t, err.Error())
	}
}

func start(t *testing.T, extraConfig ...string) *Server {
	needBinary(t)
	s, err := Start(t.TempDir(), extraConfig...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Close()
		said, _ := os.ReadFile(s.path(logFile))
		t.Logf("sshd said: %s", said)
	})
	return s
}

// logIn succeeds if key gets an SFTP session.
func logIn(s *Server, key ssh.Signer) error {
	conn, err := ssh.Dial("tcp", s.Addr, &ssh.ClientConfig{
		User:            s.User,
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(key)},
		HostKeyCallback: ssh.FixedHostKey(s.HostKey),
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	client, err := sftp.NewClient(conn)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = client.Stat(s.ClientConfig)
	return err
}

func TestServesSFTPUntilClosed(t *testing.T) {
	s := start(t)
	if err := logIn(s, s.ClientKey); err != nil {
		t.Fatal(err)
	}
	s.Close()
	if conn, err := net.Dial("tcp", s.Addr); err == nil {
		conn.Close()
		t.Fatal("still listening")
	}
}

func TestExtraConfigAddsAndOverrides(t *testing.T) {
	caFile := filepath.Join(t.TempDir(), "ca")
	ca, err := writeKey(caFile)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(caFile+".pub", ssh.MarshalAuthorizedKey(ca.PublicKey()), 0o600); err != nil {
		t.Fatal(err)
	}
	s := start(t, "TrustedUserCAKeys "+caFile+".pub", "AuthorizedKeysFile none")

	cert := &ssh.Certificate{
		Key:             s.ClientKey.PublicKey(),
		CertType:        ssh.UserCert,
		ValidPrincipals: []string{s.User},
		ValidBefore:     ssh.CertTimeInfinity,
	}
	if err := cert.SignCert(rand.Reader, ca); err != nil {
		t.Fatal(err)
	}
	certified, err := ssh.NewCertSigner(cert, s.ClientKey)
	if err != nil {
		t.Fatal(err)
	}
	if err := logIn(s, certified); err != nil {
		t.Errorf("certificate refused: %v", err)
	}
	if logIn(s, s.ClientKey) == nil {
		t.Error("bare key accepted")
	}
}

func TestBadConfigIsReported(t *testing.T) {
	needBinary(t)
	if _, err := Start(t.TempDir(), "NoSuchKeyword yes"); err == nil || !strings.Contains(err.Error(), "NoSuchKeyword") {
		t.Fatalf("got %v, want sshd's complaint", err)
	}
}
