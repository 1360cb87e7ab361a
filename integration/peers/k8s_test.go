//go:build linux

package peers

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/kube"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestKubernetes(t *testing.T) {
	t.Parallel()
	cluster := kube.Start(t)
	var role string
	t.Run("lease", func(t *testing.T) {
		for _, c := range []struct {
			name  string
			quick bool
			run   func(*tenant)
		}{
			{"whole", true, func(w *tenant) { role = w.rbac("roles/awcp-mount"); wholeLease(w) }},
			{"cancelled", true, cancelledWhilePending},
			{"evicted", true, mountedAndEvicted},
			{"salvaged", true, salvaged},
			{"killed", true, killed},
			{"unserved", false, salvagedUnserved},
			{"preempted", false, preempted},
			{"unseen", false, evictedUnseen},
			{"deleted", false, deleted},
			{"queued", false, killedWithChangesQueued},
			{"overslept", false, overslept},
			{"vacated", false, vacated},
			{"stranded", false, stranded},
			{"outwaited", false, outwaited},
			{"outlived", false, outlived},
			{"forsaken", false, forsaken},
			{"networked", false, onANetworkVolume},
			{"round", false, killedInARound},
			{"idle", false, killedWhileIdle},
			{"attached", false, killedUnderRun},
			{"bare", false, withoutAVolume},
			{"attempted", false, attempted},
			{"abandoned", true, abandoned},
			{"refused", false, refused},
			{"confined", false, confinedInADriversMount},
			{"copied", false, copiedWhereADriverCannotMount},
			{"device", false, mountedWithADevicePlugin},
		} {
			t.Run(c.name, func(t *testing.T) {
				testenv.SoakUnless(t, c.quick)
				w := newTenant(t, cluster)
				c.run(w)
				harness.Eventually(t, w.isClear)
			})
		}
	})
	t.Run("alone", func(t *testing.T) {
		t.Run("classless", func(t *testing.T) { // it changes the whole cluster
			testenv.Soak(t)
			w := newTenant(t, cluster)
			withoutAStorageClass(w)
			harness.Eventually(t, w.isClear)
		})
	})
	if role != "" && !t.Failed() {
		roleIsTheLeast(t, cluster, role)
	}
}

// roleIsTheLeast checks that the leases were refused nothing, and have used every right.
func roleIsTheLeast(t *testing.T, cluster *kube.Cluster, path string) {
	var role struct {
		Rules []struct{ Resources, Verbs []string }
	}
	harness.Must(t, cluster.Call(http.MethodGet, path, "", &role))
	granted := map[string]string{}
	for _, rule := range role.Rules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				granted[verb+" "+resource] = "allow"
			}
		}
	}
	used, err := cluster.Requests()
	harness.Must(t, err)
	if diff := cmp.Diff(granted, used); diff != "" {
		t.Fatalf("-granted +used:\n%s", diff)
	}
}

func wholeLease(w *tenant) {
	t := w.T
	harness.Put(t, w.At("in"), "lent")
	w.Program(w.Path("image", "claude"), "read -r line\neval \"$line\"\necho '"+harness.AgentOutputs["claude"]+"'\n")
	harness.Must(t, os.Rename(w.Path("image"), w.Path("unpushed")))
	w.post(w.core+"/resourcequotas", "{metadata: {name: none}, spec: {hard: {pods: 0}}}")
	w.call(http.MethodPatch, w.core+"/resourcequotas/none/status", `{"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}}`, nil)
	w.Env = append(w.Env, "ANTHROPIC_API_KEY=sk-private")
	task := w.Delegate(w.url+"&sandbox=job&cpu=500m&memory=1Gi&disk=2Gi&gpu=1&pull-secret=login",
		`echo "$@" $ANTHROPIC_API_KEY > arguments; cp in out; echo ready >&2; `+w.Until("renewed"), "--ttl", "10m", "--env", "ANTHROPIC_API_KEY")

	w.waits(task, "exceeded quota: none")
	w.useContext("stranger")
	w.call(http.MethodDelete, w.core+"/resourcequotas/none", "", nil)
	w.waits(task, "ImagePullBackOff")
	w.KillDaemon()
	if limit := w.only(w.batch + "/jobs").Spec.ActiveDeadlineSeconds; limit != 24*3600+15*60 {
		t.Fatalf("a job that waits has %d s", limit)
	}
	harness.Must(t, os.Rename(w.Path("unpushed"), w.Path("image")))
	task.Says("ready")
	task.Says("the job is the task's only sandbox")
	task.Says("gets a copy of the files: FUSE is missing: there is no /dev/fuse")

	limit := w.only(w.batch + "/jobs").Spec.ActiveDeadlineSeconds
	w.Start("renew", "last", "--ttl", "50m").Succeeds()
	job, pod := w.only(w.batch+"/jobs"), w.only(w.core+"/pods")
	if limit <= 15*60 || limit > 25*60 || job.Spec.ActiveDeadlineSeconds < limit+40*60 {
		t.Fatalf("the job had %d s, and has %d s", limit, job.Spec.ActiveDeadlineSeconds)
	}
	if !strings.Contains(pod.text, `"requests":{"cpu":"500m","ephemeral-storage":"2Gi","memory":"1Gi","nvidia.com/gpu":"1"}`) {
		t.Fatalf("the pod lacks its resources: %s", pod.text)
	}
	w.keepsSecrets(job.text+pod.text, "serviceAccountToken", "sk-private", w.cluster.Token, w.Sh(w.Dir,
		`grep -aho '"token":"[A-Z0-9]*' -r home | sort -u | cut -d'"' -f4`))
	// The node speaks no SPDY, so this fails, but only once the API server has authorised it.
	w.Shell(w.Dir, "KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false kubectl --context admin@cluster -n "+w.namespace+" exec "+pod.Metadata.Name+" -- true").Wait()

	w.Signal("renewed")
	task.Succeeds()
	harness.Must(t, harness.Holds(w.At("out"), "lent")())
	w.Prints(w.Src, "grep -o -e '--allowedTools.*' arguments", "--allowedTools Bash sk-private")
	if lease := w.Ends(protocol.StateCompleted, ""); lease.Transport != protocol.Archive {
		t.Fatalf("the transport is %s", lease.Transport)
	}
}

// keepsSecrets checks that none is in the manifests, nor in any command line.
func (w *tenant) keepsSecrets(manifests string, secrets ...string) {
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		command, _ := os.ReadFile(path)
		manifests += string(command)
	}
	for i, secret := range secrets {
		if len(secret) < 10 || strings.Contains(secret, "\n") || strings.Contains(manifests, secret) {
			w.T.Fatalf("secret %d, %q, is shown, or was not found", i, secret)
		}
	}
}

func cancelledWhilePending(w *tenant) {
	task := w.Delegate("k8s:///"+w.namespace+"?context="+arn+"&image=any&gpu=2", "true")
	w.waits(task, "Insufficient nvidia.com/gpu")
	w.Start("cancel", "last").Succeeds()
	task.Fails("cancel")
	w.Ends(protocol.StateCancelled, protocol.Cancelled)
}

// onDriver has a script run where there is no /dev/fuse, but a CSI driver.
func (w *tenant) onDriver(query, script string, flags ...string) *harness.Process {
	harness.NeedPrograms(w.T, "/usr/bin/python3")
	w.Program(w.Path("image", "fusermount3"), kube.Proxy)
	return onPeer(w.World, w.url+withCSI+query, script, flags...)
}

func mountedAndEvicted(w *tenant) {
	task := w.onDriver("&sandbox=job", fmt.Sprintf(`test ! -e /dev/fuse; echo 1 > log; awcp-mount report --intent wait; %s; until test -e edit; do sleep 0.05; done; cat edit >> log; echo two
trap 'echo 3 >> log; exit 1' TERM; %s`, w.Until("restarted"), w.Until("never")))
	harness.Eventually(w.T, func() error {
		if !task.Running() {
			w.T.Fatal(task)
		}
		return harness.Holds(w.At("log"), "1\n")()
	})
	w.Daemon.Kill()
	harness.Put(w.T, w.At("edit"), "2\n")
	w.StartDaemon()
	w.Signal("restarted")
	task.Says("two")
	w.evict()
	task.Fails("EvictionByEvictionAPI")
	harness.Must(w.T, harness.Holds(w.At("log"), "1\n2\n3\n")())
}
