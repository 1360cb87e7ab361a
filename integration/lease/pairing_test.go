//go:build linux

package lease

import (
	"net/http"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func TestPairingOverTLS(t *testing.T) {
	w := harness.NewWorld(t)
	_, port, _ := strings.Cut(harness.FreeAddress(), ":")
	flags := []string{"--listen", "0.0.0.0:" + port, "--advertise", "127.0.0.1"}
	e, pairing := w.Elsewhere("remote", flags...)
	if !strings.HasPrefix(pairing, "https://") {
		t.Fatalf("off loopback, the pairing string is %s", pairing)
	}
	w.Delegate(e.URL, "true").Fails("is not trusted", "peer add")
	w.Delegate("127.0.0.1:"+port, "true").Fails("only TLS", "peer add")
	unquoted, _, _ := strings.Cut(pairing, "&")
	w.Start("peer", "add", "far", unquoted).Fails("in quotes")
	w.Start("peer", "add", "far", pairing[:len(pairing)-3]).Fails("damaged")
	w.Start("peer", "add", "far", strings.Replace(pairing, "token=", "token=x", 1)).Fails("did not accept the token")
	w.Start("peer", "add", "far", pairing[:len(pairing)-64]+strings.Repeat("0", 64)).Fails("not the one that was paired")
	w.Start("peer", "add", pairing, "far").Fails("give the name first")
	w.Start("peer", "add", "Far", " "+pairing[:30]+"\r\n  "+pairing[30:50], pairing[50:]+"\r\n").Succeeds()
	for _, transport := range []string{"mount", "archive", "sshfs"} {
		w.Delegate("FAR", "echo "+transport+" > file", "--transport", transport).Succeeds()
		harness.Must(t, harness.Holds(w.At("file"), transport+"\n")())
	}
	token := w.Sh(w.Path("remote"), "cat executor.token")
	if shown := w.Start("peer", "list", "--json").Succeeds() + w.Start("list", "--json").Succeeds(); strings.Contains(shown, token) || !strings.Contains(shown, `"far"`) {
		t.Errorf("shown: %s", shown)
	}

	e.Stop()
	e, _ = w.Elsewhere("remote", flags...)
	w.Delegate("far", "true").Succeeds()
	e.Stop()
	w.Elsewhere("impostor", flags...)
	w.Delegate("far", "true").Fails("not the one that was paired")
	w.Start("peer", "remove", "far").Succeeds()
	w.Delegate("far", "true").Fails("nor a peer's name")
}

func TestGivenCertificate(t *testing.T) {
	harness.NeedPrograms(t, "openssl")
	w := harness.NewWorld(t)
	w.Sh(w.Dir, "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=given -keyout key.pem -out cert.pem")
	w.Start("executor", "--listen", "127.0.0.1:0", "--tls-cert", "cert.pem", "--", "sh").Fails("--tls-key")
	_, pairing := w.Elsewhere("remote", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	if want := w.Sh(w.Dir, "openssl pkey -in key.pem -pubout -outform der | sha256sum | cut -c-64"); !strings.HasSuffix(pairing, want) {
		t.Errorf("%s does not pin %s", pairing, want)
	}
	w.Delegate(pairing, "true").Succeeds()
}

func TestWhatMustStayOnLoopback(t *testing.T) {
	w := harness.NewWorld(t)
	w.Refuses(w.Start("executor", "--listen", "0.0.0.0:0", "--no-auth", "--", "sh"), "--no-auth", "127.0.0.1")
	w.Refuses(w.Start("daemon", "--listen", "0.0.0.0:0"), "loopback only")
	// This name means this machine, but is not known to be loopback.
	w.Refuses(w.Delegate("http://0.0.0.0:1", "true", "--token", "secret"), "in the clear")
}

func TestDaemonListensForTheReferencesClients(t *testing.T) {
	address := harness.FreeAddress()
	base := harness.NewWorld(t, "--listen", address).Daemon.Says(`use (\S+) as`)
	for url, want := range map[string]int{
		base: http.StatusOK, "http://" + address: http.StatusUnauthorized, "http://" + address + "/token/wrong": http.StatusUnauthorized,
	} {
		if got, body := harness.Call(t, http.MethodGet, url+"/delegations", ""); got != want {
			t.Errorf("%s: %d %s", url, got, body)
		}
	}
}
