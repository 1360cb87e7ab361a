package share

import (
	"fmt"
	"testing"

	"golang.org/x/crypto/ssh"
)

func TestVersion1StillOpens(t *testing.T) {
	read, err := ReadTicket("testdata/v1.ticket")
	if err != nil {
		t.Fatal(err)
	}
	const want = "dlg_9a43e9003e61365cb040472534a4138a 127.0.0.1:2222 workspace 1798355159871 rw mount"
	if got := fmt.Sprint(read.DelegationID, " ", read.Address, " ", read.Resource, " ", read.Lease.ExpiresAt.UnixMilli(), " ", read.Lease.AccessMode, " ", read.Handle.Transport); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	key, err := ssh.ParsePrivateKey([]byte(read.PrivateKey))
	if err != nil {
		t.Fatal(err)
	}
	certified, _, _, _, err := ssh.ParseAuthorizedKey([]byte(read.Handle.Certificate))
	if err != nil {
		t.Fatal(err)
	}
	certificate := certified.(*ssh.Certificate)
	if _, err := ssh.NewCertSigner(certificate, key); err != nil {
		t.Error(err)
	}
	if signer := string(ssh.MarshalAuthorizedKey(certificate.SignatureKey)); signer != read.Handle.CAPublicKey+"\n" {
		t.Errorf("signed by %s, but the CA is %s", signer, read.Handle.CAPublicKey)
	}
}
