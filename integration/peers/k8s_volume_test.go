//go:build linux

package peers

import (
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/kube"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// leave returns once a task is ready, and its daemon has gone.
func (w *tenant) leave(task *harness.Process) {
	task.Says("ready")
	task.Kill() // it would start another daemon
	w.Daemon.Kill()
}

// finishAlone has a task on a copy do its work while the daemon is away.
func (w *tenant) finishAlone(query string, flags ...string) {
	harness.Put(w.T, w.At("old"), "")
	w.leave(onPeer(w.World, w.url+"&sandbox=job"+query, "echo ready; "+w.Until("away")+"; rm old; mkdir -m 700 made; echo work > made/file", flags...))
	w.Signal("away")
	pod := w.only(w.core + "/pods").Metadata.Name
	w.Sh(w.Dir, "until kubectl --context admin@cluster -n "+w.namespace+" exec "+pod+` -- sh -c 'grep -qa completed $AWCP_HOME/work/jobs/*/.state/tasks.db'; do sleep 0.1; done`)
}

func (w *tenant) hasTheWork() {
	w.T.Helper()
	w.Prints(w.Src, "ls; cat made/file; stat -c %a made made/file", "made\nwork\n700\n644")
}

func (w *tenant) killPod() {
	harness.Must(w.T, w.cluster.Kill(w.only(w.core+"/pods").Metadata.Name))
}

// runOutOfTime has the Job's own two limits, made short, remove it. Its pod gets no time to wait for the daemon.
func (w *tenant) runOutOfTime() {
	w.call(http.MethodPatch, w.batch+"/jobs/"+w.only(w.batch+"/jobs").Metadata.Name, `{"spec": {"activeDeadlineSeconds": 1, "ttlSecondsAfterFinished": 0}}`, nil)
	harness.Eventually(w.T, func() error {
		pods := w.list(w.core + "/pods")
		if len(pods) > 0 && strings.Contains(pods[0].text, "deletionTimestamp") {
			_ = w.cluster.Kill(pods[0].Metadata.Name) // it may have been killed already
		}
		if len(pods)+len(w.list(w.batch+"/jobs")) > 0 {
			return errors.New("the Job or its pod is still there")
		}
		return nil
	})
}

func (w *tenant) jobHasFailed() error {
	if job := w.only(w.batch + "/jobs"); !strings.Contains(job.text, `"type":"Failed"`) {
		return errors.New("it has not failed: " + job.text)
	}
	return nil
}

func killed(w *tenant) { killedOn(w, "") }

func killedOn(w *tenant, query string) {
	task := onPeer(w.World, w.url+"&sandbox=job"+query, "echo once >> file; echo ready; "+w.Until("never"))
	task.Says("ready")
	w.killPod()
	task.Fails("the executor was killed", "the job is no longer running")
	w.Start("apply", "last").Succeeds()
	w.Prints(w.Src, "cat file; stat -c %a file", "once\n644")
}

func killedInARound(w *tenant) {
	url := w.url + "&sandbox=job"
	onPeer(w.World, url, "echo one >> file", "--keep-open").Succeeds()
	w.leave(onPeer(w.World, url, "echo two >> file; echo ready; "+w.Until("never"), "--continue", "last"))
	w.killPod()
	w.StartDaemon()
	w.Ends(protocol.StateError, protocol.TaskFailed)
	w.Start("apply", "last").Succeeds()
	w.Prints(w.Src, "cat file", "one\ntwo")
}

func killedWhileIdle(w *tenant) {
	onPeer(w.World, w.url+"&sandbox=job", "echo one >> file", "--keep-open").Succeeds()
	w.killPod()
	w.Ends(protocol.StateCompleted, "")
	w.Prints(w.Src, "ls; cat file", "file\none")
}

func killedUnderRun(w *tenant) {
	run := w.Start("run", "--on", w.url+"&sandbox=job", w.Src, "--", "sh", "-c", "echo once >> file; echo ready; "+w.Until("never"))
	run.Says("ready")
	w.killPod()
	run.Fails("the executor was killed")
	w.Start("apply", "last").Succeeds()
	w.Prints(w.Src, "cat file", "once")
}

// abandoned gives a size that the API server spells otherwise, so kubectl finds the claim changed.
func abandoned(w *tenant) {
	w.finishAlone("&volume=1.5Gi")
	w.runOutOfTime()
	w.StartDaemon()
	w.Ends(protocol.StateCompleted, "")
	w.hasTheWork()
}

// overslept has the lease expire too, and the job that is to hand over the work wait for longer than the lease does.
func overslept(w *tenant) {
	if failure := w.expireUnfetched(); !strings.Contains(failure.Message, "is on the volume") {
		w.T.Fatal(failure)
	}
	w.KillDaemon()
	recovery := w.Start("recover", "last")
	harness.Must(w.T, os.Rename(w.Path("unpushed"), w.Path("image")))
	recovery.Wait()
	w.Start("apply", "last").Succeeds()
	w.hasTheWork()
}

// vacated waits for a job to give up its place, which takes up to 20 minutes.
func vacated(w *tenant) {
	w.Watchdog.Reset(30 * time.Minute)
	w.finishAlone("")
	for began := time.Now(); w.jobHasFailed() != nil && time.Since(began) < 22*time.Minute; {
		time.Sleep(5 * time.Second)
	}
	if pod := w.only(w.core + "/pods"); !strings.Contains(pod.text, "has given up its place") {
		w.T.Fatal(pod.text)
	}
	w.StartDaemon()
	w.Ends(protocol.StateCompleted, "")
	w.hasTheWork()
}

func (w *tenant) evictUnseen(query string) *protocol.Error {
	w.leave(onPeer(w.World, w.url+"&sandbox=job"+query, "echo partial > file; echo ready; "+w.Until("never")))
	w.evict()
	harness.Eventually(w.T, w.jobHasFailed)
	w.StartDaemon()
	failure := w.Ends(protocol.StateError, protocol.TaskFailed).Error
	if !strings.Contains(failure.Message, "its pod was evicted or pre-empted") {
		w.T.Fatal(failure)
	}
	return failure
}

func evictedUnseen(w *tenant) {
	_ = w.evictUnseen("")
	w.Start("apply", "last").Succeeds()
	w.Prints(w.Src, "cat file", "partial")
}

// deleted has the first pod outlast its Job, as it waits for the daemon.
func deleted(w *tenant) {
	w.finishAlone("")
	first := w.only(w.core + "/pods").Metadata.Name
	w.call(http.MethodDelete, w.batch+"/jobs/"+w.only(w.batch+"/jobs").Metadata.Name+"?propagationPolicy=Background", "", nil)
	w.StartDaemon()
	harness.Eventually(w.T, func() error {
		jobs, pods := w.list(w.batch+"/jobs"), w.list(w.core+"/pods")
		if !slices.ContainsFunc(pods, func(pod object) bool { return pod.Metadata.Name == first }) {
			return nil
		}
		if len(jobs) > 0 {
			w.T.Fatal("a second Job has begun while the first pod has the volume")
		}
		return errors.New("the first pod is still there")
	})
	w.Ends(protocol.StateCompleted, "")
	w.hasTheWork()
}

func withoutAVolume(w *tenant) {
	if failure := w.evictUnseen("&volume=None"); !strings.Contains(failure.Hint, "has gone with the job") {
		w.T.Fatal(failure)
	}
}

func killedWithChangesQueued(w *tenant) {
	harness.Put(w.T, w.At("log"), "1\n")
	harness.Must(w.T, os.Chmod(w.Mkdir("told"), 0o777))
	w.leave(w.onDriver("&sandbox=job", "cat log; echo ready; "+w.Until("away")+"; echo 2 >> log; touch "+w.Path("told", "written")+"; "+w.Until("never")))
	w.Signal("away")
	harness.Eventually(w.T, harness.Exists(w.Path("told", "written")))
	w.killPod()
	w.StartDaemon()
	w.Ends(protocol.StateError, protocol.TaskFailed)
	w.Prints(w.Src, "cat log", "1\n2")
}

// stranded has an image in which no executor starts, until it is mended.
func stranded(w *tenant) {
	w.finishAlone("")
	w.runOutOfTime()
	program := w.Path("image", "awcp-mount")
	harness.Must(w.T, os.Rename(program, w.Path("image", "mislaid")))
	w.StartDaemon()
	if failure := w.Ends(protocol.StateError, protocol.TaskFailed).Error; !strings.Contains(failure.Hint, "is on the volume") {
		w.T.Fatal(failure)
	}
	harness.Must(w.T, os.Rename(w.Path("image", "mislaid"), program))
	harness.Eventually(w.T, w.isClear)
	w.Start("apply", "last").Succeeds()
	w.hasTheWork()
}

func withoutAStorageClass(w *tenant) {
	const classes = "/apis/storage.k8s.io/v1/storageclasses"
	makeDefault := func(value string) {
		w.call(http.MethodPatch, classes+"/"+kube.Class, `{"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "`+value+`"}}}`, nil)
	}
	makeDefault("false")
	defer makeDefault("true")
	w.post(classes, "{metadata: {name: unserved}, provisioner: example.com/absent}")
	task := onPeer(w.World, w.url+"&sandbox=job&storage-class=unserved", "true")
	w.waits(task, "example.com/absent")
	w.Start("cancel", "last").Succeeds()

	onPeer(w.World, w.url+"&sandbox=job", "touch ran").Fails("no default storage class", "storage-class=NAME", "volume=none")
	harness.Must(w.T, harness.Absent(w.At("ran"))())
	onPeer(w.World, w.url+"&sandbox=job&volume=1Gi&storage-class="+kube.Class, "true").Succeeds()
}
