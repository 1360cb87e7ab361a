//go:build linux

package peers

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
)

func preempted(w *tenant) {
	w.post("/apis/scheduling.k8s.io/v1/priorityclasses", "{metadata: {name: urgent}, value: 1000}")
	seated := w.url + "&sandbox=job&gpu-resource=example.com/seat&gpu=1"
	first := onPeer(w.World, seated, "echo kept > partial; echo ready; "+w.Until("never"), "--name", "first")
	first.Says("ready")
	second := onPeer(w.World, seated+"&priority=urgent", "true")
	first.Fails("PreemptionByScheduler")
	second.Succeeds()
	w.Start("apply", "first").Succeeds()
	harness.Must(w.T, harness.Holds(w.At("partial"), "kept\n")())
}

// salvaged has a write refused late, so that its only copy is in the pod.
func salvaged(w *tenant) { salvagedWithout(w, w.At("folder")) }

// salvagedUnserved has the next daemon fail before it has called the executor.
func salvagedUnserved(w *tenant) { salvagedWithout(w, w.Src) }

func salvagedWithout(w *tenant, removed string) {
	harness.Put(w.T, filepath.Join(w.Mkdir("src/folder"), "log"), "")
	harness.Must(w.T, os.Chmod(w.Mkdir("told"), 0o777))
	task := w.onDriver("&sandbox=job", "cat folder/log; echo ready; "+w.Until("away")+"; echo precious >> folder/log; touch "+w.Path("told", "written"))
	task.Says("ready")
	w.Daemon.Kill()
	w.Signal("away")
	harness.Eventually(w.T, harness.Exists(w.Path("told", "written")))
	harness.Must(w.T, os.RemoveAll(removed))
	w.StartDaemon()
	if task.Wait(); removed != w.Src {
		task.Fails("has been fetched")
	}
	harness.Eventually(w.T, w.isClear)
	w.Prints(w.Mkdir("unpacked"), "tar xzf "+w.Start("status", "last").Says(`unpack (\S+)`)+"; grep -rhao precious . | uniq", "precious")
}

// attempted has one call ask about several jobs.
func attempted(w *tenant) {
	harness.Must(w.T, os.Rename(w.Path("image"), w.Path("unpushed")))
	task := onPeer(w.World, w.url+"&sandbox=job", "echo $AWCP_ATTEMPT > file", "--attempts", "3")
	harness.Eventually(w.T, func() error {
		if list := w.Start("list", "--json").Succeeds(); strings.Count(list, "ImagePullBackOff") != 3 {
			return errors.New("not all wait: " + list)
		}
		return nil
	})
	harness.Must(w.T, os.Rename(w.Path("unpushed"), w.Path("image")))
	task.Succeeds()
	w.Prints(w.Dir, w.Binary+` list --json | grep -o '"state": *"completed"' | wc -l`, "3")
}

func refused(w *tenant) {
	onPeer(w.World, w.url, "touch ran").Fails("refuses the user namespaces", "sandbox=job if")
	onPeer(w.World, w.url+"&sandbox=job", "touch ran", "--no-network").Fails("nothing would enforce")
	onPeer(w.World, w.url+"&memory=lots", "touch ran").Fails("did not start", "quantities must match")
	onPeer(w.World, w.url+"&program=absent", "touch ran").Fails("did not start", "status 127")
	onPeer(w.World, "k8s://typo/agents?image=any", "touch ran").Fails("typo")
	unkept := w.url + "&sandbox=job" + w.withTemplate("{volume}", "{csi}")
	onPeer(w.World, unkept, "touch ran").Fails("has no {volume}", "volume=none")
	onPeer(w.World, unkept+"&volume=none", "true").Succeeds()
	harness.Put(w.T, w.At("large"), strings.Repeat("x", 2000))
	w.Start("run", "--on", w.url+"&sandbox=job", "--max-size", "1k", w.Src, "--", "touch", "ran").Fails("--max-size")
	w.Start("run", "--max-size", "1k", w.Src, "--", "touch", "ran").Fails("need --on")
	harness.Must(w.T, harness.Absent(w.At("ran"))())

	w.Program(w.Path("image", "claude"), `echo "$@" > arguments; echo '`+harness.AgentOutputs["claude"]+"'")
	w.Delegate(w.url, "edit", "--no-sandbox").Succeeds()
	w.Sh(w.Src, "grep -q acceptEdits arguments && ! grep -q Bash arguments")
}

func confinedInADriversMount(w *tenant) {
	harness.NeedLandlock(w.T)
	harness.Put(w.T, w.Path("secret"), "private")
	harness.Must(w.T, os.Chmod(w.Path("secret"), 0o644))
	script := "if cat " + w.Path("secret") + "; then exit 1; fi; echo done >> log"
	w.onDriver("&sandbox=landlock&network=none", script, "--transport", "mount").Succeeds()
	w.onDriver("&sandbox=job", "cat log; if echo more >> log; then exit 1; fi", "--transport", "mount", "--read-only").Succeeds()
	w.allowPrivileges()
	w.onDriver(w.withTemplate("RuntimeDefault", "Unconfined"), script, "--transport", "mount").Succeeds()
	harness.Must(w.T, harness.Holds(w.At("log"), "done\ndone\n")())
}

func copiedWhereADriverCannotMount(w *tenant) {
	plain := onPeer(w.World, w.url+withCSI+"&sandbox=job", "true")
	plain.Succeeds()
	plain.Says("gets a copy of the files: .*put its fusermount3-proxy in the image")
	two := w.onDriver("&sandbox=job", "touch ../other/file", "other="+w.Mkdir("other"))
	two.Succeeds()
	two.Says("using the transport archive")
	harness.Must(w.T, harness.Exists(w.Path("other", "file"))())
}

// mountedWithADevicePlugin makes the changes to the template that docs/kubernetes.md lists.
func mountedWithADevicePlugin(w *tenant) {
	device := []string{"{gpu-resource}: {gpu}", "example.com/fuse: 1"}
	unprivileged := onPeer(w.World, w.url+"&sandbox=job"+w.withTemplate(device...), "true")
	unprivileged.Succeeds()
	unprivileged.Says("gets a copy of the files: mounting is not permitted")

	w.allowPrivileges()
	template := w.withTemplate(append(device, "allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true\n            appArmorProfile: {type: Unconfined}",
		"drop: [ALL]", "add: [SYS_ADMIN]")...)
	onPeer(w.World, w.url+"&sandbox=job"+template, "echo live > file", "--transport", "mount").Succeeds()
	harness.Must(w.T, harness.Holds(w.At("file"), "live\n")())
}
