//go:build linux

package integration

import (
	"net/http"
	"strings"
	"testing"
)

// elsewhere starts an executor with a home of its own, and returns its pairing string.
func (w *world) elsewhere(home string, flags ...string) (executor, string) {
	w.t.Helper()
	defer func(own string) { w.home = own }(w.home)
	w.home = w.path(home)
	e := w.startExecutor(flags...)
	return e, e.says(`peer add NAME '(\S+)'`)
}

func TestPairingOverTLS(t *testing.T) {
	w := newWorld(t)
	_, port, _ := strings.Cut(freeAddress(), ":")
	flags := []string{"--listen", "0.0.0.0:" + port, "--advertise", "127.0.0.1"}
	e, pairing := w.elsewhere("remote", flags...)
	if !strings.HasPrefix(pairing, "https://") {
		t.Fatalf("off loopback, the pairing string is %s", pairing)
	}
	w.delegate(e.url, "true").fails("is not trusted", "peer add")
	w.delegate("127.0.0.1:"+port, "true").fails("only TLS", "peer add")
	unquoted, _, _ := strings.Cut(pairing, "&")
	w.start("peer", "add", "far", unquoted).fails("in quotes")
	w.start("peer", "add", "far", pairing[:len(pairing)-3]).fails("damaged")
	w.start("peer", "add", "far", strings.Replace(pairing, "token=", "token=x", 1)).fails("did not accept the token")
	w.start("peer", "add", "far", pairing[:len(pairing)-64]+strings.Repeat("0", 64)).fails("not the one that was paired")
	w.start("peer", "add", pairing, "far").fails("give the name first")
	w.start("peer", "add", "Far", " "+pairing[:30]+"\r\n  "+pairing[30:50], pairing[50:]+"\r\n").succeeds()
	for _, transport := range []string{"mount", "archive", "sshfs"} {
		w.delegate("FAR", "echo "+transport+" > file", "--transport", transport).succeeds()
		must(t, holds(w.at("file"), transport+"\n")())
	}
	token := w.sh(w.path("remote"), "cat executor.token")
	if shown := w.start("peer", "list", "--json").succeeds() + w.start("list", "--json").succeeds(); strings.Contains(shown, token) || !strings.Contains(shown, `"far"`) {
		t.Errorf("shown: %s", shown)
	}

	e.stop()
	e, _ = w.elsewhere("remote", flags...)
	w.delegate("far", "true").succeeds()
	e.stop()
	w.elsewhere("impostor", flags...)
	w.delegate("far", "true").fails("not the one that was paired")
	w.start("peer", "remove", "far").succeeds()
	w.delegate("far", "true").fails("nor a peer's name")
}

func TestGivenCertificate(t *testing.T) {
	needPrograms(t, "openssl")
	w := newWorld(t)
	w.sh(w.dir, "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=given -keyout key.pem -out cert.pem")
	w.start("executor", "--listen", "127.0.0.1:0", "--tls-cert", "cert.pem", "--", "sh").fails("--tls-key")
	_, pairing := w.elsewhere("remote", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	if want := w.sh(w.dir, "openssl pkey -in key.pem -pubout -outform der | sha256sum | cut -c-64"); !strings.HasSuffix(pairing, want) {
		t.Errorf("%s does not pin %s", pairing, want)
	}
	w.delegate(pairing, "true").succeeds()
}

func TestWhatMustStayOnLoopback(t *testing.T) {
	w := newWorld(t)
	w.refuses(w.start("executor", "--listen", "0.0.0.0:0", "--no-auth", "--", "sh"), "--no-auth", "127.0.0.1")
	w.refuses(w.start("daemon", "--listen", "0.0.0.0:0"), "loopback only")
	// This name means this machine, but is not known to be loopback.
	w.refuses(w.delegate("http://0.0.0.0:1", "true", "--token", "secret"), "in the clear")
}

func TestDaemonListensForTheReferencesClients(t *testing.T) {
	address := freeAddress()
	base := newWorld(t, "--listen", address).daemon.says(`use (\S+) as`)
	for url, want := range map[string]int{
		base: http.StatusOK, "http://" + address: http.StatusUnauthorized, "http://" + address + "/token/wrong": http.StatusUnauthorized,
	} {
		if got, body := call(t, http.MethodGet, url+"/delegations", ""); got != want {
			t.Errorf("%s: %d %s", url, got, body)
		}
	}
}
