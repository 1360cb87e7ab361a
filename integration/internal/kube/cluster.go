//go:build linux

// Package kube runs a real Kubernetes control plane on loopback, with a stand-in for its one node.
package kube

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

// A Cluster has etcd, an API server, a scheduler and the controllers that a Job needs.
type Cluster struct {
	// URL and Certificate, which is a file, lead to the API server.
	URL, Certificate string
	// Token is that of the user "owner", who has only the rights of the group "awcp-mount".
	Token string
	// Kubectl is the program's path, and Cache a folder for it.
	Kubectl, Cache string

	t          *testing.T
	dir, admin string
	client     *http.Client
	// containers has a *container for the name of each pod that runs.
	containers sync.Map
}

// Start returns a cluster that ends with the test and its subtests.
func Start(t *testing.T) *Cluster {
	t.Helper()
	harness.NeedUserMounts(t)
	harness.NeedPrograms(t, "setpriv", "nsenter")
	c := &Cluster{t: t, dir: t.TempDir(), Token: rand.Text(), admin: rand.Text()}
	c.Kubectl, c.Cache, c.Certificate = c.program("kubectl"), c.path("cache"), c.path("cert.pem")
	identity := c.makeCertificate()
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: identity}}
	store, peers, address := "http://"+harness.FreeAddress(), "http://"+harness.FreeAddress(), harness.FreeAddress()
	c.URL = "https://" + address
	harness.Put(t, c.path("tokens"), c.admin+",admin,1,system:masters\n"+c.Token+",owner,2,awcp-mount\n")
	harness.Put(t, c.path("audit.yaml"), `--- {apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata, users: [owner]}]}`)
	harness.Put(t, c.path("admin.yaml"), fmt.Sprintf(`--- {apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
		clusters: [{name: c, cluster: {server: %q, certificate-authority: cert.pem}}], users: [{name: u, user: {token: %s}}]}`, c.URL, c.admin))

	c.run("etcd", "--data-dir=etcd", "--listen-client-urls="+store, "--advertise-client-urls="+store,
		"--listen-peer-urls="+peers, "--initial-advertise-peer-urls="+peers, "--initial-cluster=default="+peers)
	server := c.run("kube-apiserver", "--etcd-servers="+store, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		"--secure-port="+strings.TrimPrefix(address, "127.0.0.1:"), "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file=cert.pem", "--tls-private-key-file=key.pem", "--token-auth-file=tokens", "--authorization-mode=RBAC",
		"--service-account-issuer=test", "--service-account-key-file=key.pem", "--service-account-signing-key-file=key.pem",
		"--kubelet-client-certificate=cert.pem", "--kubelet-client-key=key.pem", "--kubelet-certificate-authority=cert.pem",
		"--audit-policy-file=audit.yaml", "--audit-log-path=audit.log", "--disable-admission-plugins=TaintNodesByCondition",
		"--watch-cache=false", "--enable-priority-and-fairness=false",
		"--feature-gates=TranslateStreamCloseWebsocketRequests=false") // the node then needs no SPDY
	harness.Eventually(t, func() error {
		if !server.Running() {
			t.Fatal(server)
		}
		return c.Call(http.MethodGet, "/readyz", "", nil)
	})
	quiet := []string{"--kubeconfig=admin.yaml", "--bind-address=127.0.0.1", "--secure-port=0", "--leader-elect=false"}
	c.run("kube-controller-manager", append(quiet, "--controllers=job,garbagecollector,ttl-after-finished,resourcequota,serviceaccount,persistentvolume-binder,pvc-protection")...)
	c.run("kube-scheduler", quiet...)
	c.startNode(identity)
	c.startProvisioner()
	return c
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) program(name string) string {
	path, err := testenv.Program(name)
	if err != nil {
		testenv.Skip(c.t, err.Error())
	}
	return path
}

func (c *Cluster) run(name string, args ...string) *harness.Process {
	cmd := exec.Command(c.program(name), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = c.dir, []string{"GOGC=800", "GOMAXPROCS=1", "KUBE_FEATURE_WatchListClient=false"}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	p := harness.Launch(c.t, cmd)
	c.t.Cleanup(func() {
		if !p.Running() {
			c.t.Errorf("%s has ended: %v", name, p)
		}
		p.Kill()
	})
	return p
}

// makeCertificate makes the one that the API server and the node both show and trust.
func (c *Cluster) makeCertificate() *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(c.t, err)
	form := &x509.Certificate{Subject: pkix.Name{CommonName: "scratch"}, IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(24 * time.Hour)}
	public, err := x509.CreateCertificate(rand.Reader, form, form, key.Public(), key)
	harness.Must(c.t, err)
	private, err := x509.MarshalECPrivateKey(key)
	harness.Must(c.t, err)
	text, trusted := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public}), x509.NewCertPool()
	trusted.AppendCertsFromPEM(text)
	harness.Must(c.t, os.WriteFile(c.Certificate, text, 0o600))
	harness.Must(c.t, os.WriteFile(c.path("key.pem"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private}), 0o600))
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{public}, PrivateKey: key}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}
}
