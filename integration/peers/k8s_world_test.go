//go:build linux

package peers

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/kube"
)

const (
	arn     = "arn:aws:eks:eu-west-1:123456789012:cluster/test"
	withCSI = "&csi=meta-fuse-csi-plugin.csi.storage.pfn.io"
)

// A tenant is a world with a namespace of its own, in which it has the role that docs/ ships, and pods must be "restricted".
type tenant struct {
	*harness.World
	cluster *kube.Cluster
	// core and batch are the namespace's paths in the API. url is the peer's, with an image that has the product.
	namespace, core, batch, url string
}

// newTenant gives the daemon a shell that knows nothing of the cluster. The token comes from a credential plugin.
func newTenant(t *testing.T, cluster *kube.Cluster) *tenant {
	w := &tenant{World: harness.NewBareWorld(t), cluster: cluster}
	w.namespace = filepath.Base(w.Dir)
	w.core, w.batch = "/api/v1/namespaces/"+w.namespace, "/apis/batch/v1/namespaces/"+w.namespace
	w.url = "k8s://admin@cluster/" + w.namespace + "?image=" + w.Path("image")
	w.post("/api/v1/namespaces", "metadata: {name: "+w.namespace+", labels: {pod-security.kubernetes.io/enforce: restricted}}")
	shipped, err := os.ReadFile(harness.Root + "/docs/kubernetes-role.yaml")
	harness.Must(t, err)
	role, binding, _ := strings.Cut(string(shipped), "---\n")
	w.post(w.rbac("roles"), role)
	w.post(w.rbac("rolebindings"), binding)
	harness.Eventually(t, func() error { return cluster.Call(http.MethodGet, w.core+"/serviceaccounts/default", "", nil) })

	harness.Must(t, os.Symlink(w.Binary, filepath.Join(w.Mkdir("image"), "awcp-mount")))
	harness.Must(t, os.Symlink(cluster.Kubectl, filepath.Join(w.Mkdir("bin"), "kubectl")))
	w.Program(w.Path("bin", "log-in"), `test -z "$AWS_PROFILE"
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$AWS_SESSION_TOKEN'"}}'`)
	w.useContext("admin@cluster")
	w.Env = []string{"HOME=" + w.Mkdir("user"), "KUBECACHEDIR=" + cluster.Cache, "AWS_PROFILE=the daemon's"}
	w.StartDaemon()
	w.Env = append(w.Env, "AWS_PROFILE=", "PATH="+w.Path("bin")+":"+os.Getenv("PATH"), "PWD="+w.Dir, "KUBECONFIG=kubeconfig", "AWS_SESSION_TOKEN="+cluster.Token)
	return w
}

func (w *tenant) rbac(kind string) string {
	return "/apis/rbac.authorization.k8s.io/v1/namespaces/" + w.namespace + "/" + kind
}

// useContext writes the user's settings. The context "stranger" has no rights.
func (w *tenant) useContext(current string) {
	harness.Put(w.T, w.Path("draft"), fmt.Sprintf(`--- {apiVersion: v1, kind: Config, current-context: %q,
		clusters: [{name: c, cluster: {server: %q, certificate-authority: %q}}],
		users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: log-in, interactiveMode: Never}}}, {name: s, user: {token: wrong}}],
		contexts: [{name: admin@cluster, context: {cluster: c, user: u}}, {name: %q, context: {cluster: c, user: u}}, {name: stranger, context: {cluster: c, user: s}}]}`,
		current, w.cluster.URL, w.cluster.Certificate, arn))
	harness.Must(w.T, os.Rename(w.Path("draft"), w.Path("kubeconfig")))
}

func (w *tenant) call(method, path, body string, answer any) {
	w.T.Helper()
	harness.Must(w.T, w.cluster.Call(method, path, body, answer))
}

func (w *tenant) post(path, object string) {
	w.T.Helper()
	w.call(http.MethodPost, path, object, nil)
}

// An object is a Job, a pod or a claim.
type object struct {
	Metadata struct{ Name string }
	Spec     struct{ ActiveDeadlineSeconds int }
	text     string
}

func (w *tenant) list(path string) (objects []object) {
	w.T.Helper()
	var list struct{ Items []json.RawMessage }
	w.call(http.MethodGet, path, "", &list)
	for _, item := range list.Items {
		o := object{text: string(item)}
		harness.Must(w.T, json.Unmarshal(item, &o))
		objects = append(objects, o)
	}
	return objects
}

func (w *tenant) only(path string) object {
	w.T.Helper()
	objects := w.list(path)
	if len(objects) != 1 {
		w.T.Fatalf("%s has %v", path, objects)
	}
	return objects[0]
}

func (w *tenant) evict() {
	pod := w.only(w.core + "/pods").Metadata.Name
	w.post(w.core+"/pods/"+pod+"/eviction", "{apiVersion: policy/v1, kind: Eviction, metadata: {name: "+pod+"}}")
}

// isClear is a check that the namespace has no Job, pod or claim.
func (w *tenant) isClear() error {
	if left := slices.Concat(w.list(w.batch+"/jobs"), w.list(w.core+"/pods"), w.list(w.core+"/persistentvolumeclaims")); len(left) > 0 {
		return fmt.Errorf("the namespace has %v", left)
	}
	return nil
}

// waits returns once the task and "status" have both given a reason.
func (w *tenant) waits(task *harness.Process, reason string) {
	w.T.Helper()
	task.Says("waiting: .*" + reason)
	if status := w.Start("status", "last").Succeeds(); !strings.Contains(status, reason) {
		w.T.Fatalf("status does not say %q: %s", reason, status)
	}
}

// withTemplate returns the end of a URL for the built-in template, with some of its texts replaced.
func (w *tenant) withTemplate(oldAndNew ...string) string {
	usual, err := os.ReadFile(harness.Root + "/daemon/internal/recipe/recipes/k8s.yaml")
	harness.Must(w.T, err)
	harness.Put(w.T, filepath.Join(w.Mkdir("home/recipes"), "own.yaml"), strings.NewReplacer(oldAndNew...).Replace(string(usual)))
	return "&template=own.yaml"
}

// allowPrivileges lifts the namespace's standard for pods.
func (w *tenant) allowPrivileges() {
	w.call(http.MethodPatch, w.core, `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}}`, nil)
}
