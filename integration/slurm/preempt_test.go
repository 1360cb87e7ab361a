//go:build linux

package slurm

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// mostOfTheNode is held by a test whose job has more than half of it.
var mostOfTheNode sync.Mutex

// obedient ends with success when it is told to stop.
const obedient = "trap 'exit 0' TERM; echo kept > file; echo ready; while :; do sleep 1000 & wait || :; done"

// delivered checks that the work of obedient has arrived, as that of a task that failed.
func (w *world) delivered(transport protocol.Transport) {
	w.T.Helper()
	if w.Ends(protocol.StateError, protocol.TaskFailed); transport == protocol.Archive {
		harness.Must(w.T, harness.Absent(w.At("file"))())
		w.Start("apply", "last").Succeeds()
	}
	w.holds("file", "kept\n")
}

func TestPreemptionDeliversWhatWasWritten(t *testing.T) {
	t.Parallel()
	for _, variant := range []struct {
		transport protocol.Transport
		grace     int
	}{{protocol.Mount, 0}, {protocol.Archive, 0}, {protocol.Archive, 1}} {
		transport := variant.transport
		t.Run(fmt.Sprintf("%s, with a grace of %d s", transport, variant.grace), func(t *testing.T) {
			testenv.SoakUnless(t, variant.grace == 0) // the controller ends a grace only twice a minute
			w := newWorld(t, "PreemptMode=CANCEL", fmt.Sprint("GraceTime=", variant.grace))
			mostOfTheNode.Lock()
			defer mostOfTheNode.Unlock()
			task := w.task("&cpus-per-task=60", obedient, "--transport", string(transport))
			task.Says("ready")
			w.slurm("sbatch", "--partition=urgent", "--cpus-per-task=60", "--output=/dev/null", "--wrap=true")
			task.Fails("PREEMPT")
			w.delivered(transport)
			w.clears()
		})
	}
}

func TestTimeLimitDeliversWhatWasWritten(t *testing.T) {
	testenv.Soak(t) // the controller looks at the limits twice a minute
	w := newWorld(t)
	task := w.task("", obedient, "--transport", "archive")
	task.Says("ready")
	w.slurm("scontrol", "update", "JobId="+w.jobs("%i"), "EndTime=now+1")
	task.Fails("TIME LIMIT")
	w.delivered(protocol.Archive)
	w.clears()
}

func TestSuspendedJobGoesOn(t *testing.T) {
	testenv.Soak(t) // its stream must first fall silent
	w := newWorld(t)
	task := w.task("", w.UntilResumed()+"; echo kept > file")
	task.Says("paused")
	w.slurm("scontrol", "suspend", w.jobs("%i"))
	task.Says("SUSPENDED")
	w.slurm("scontrol", "resume", w.jobs("%i"))
	w.Resume()
	task.Succeeds()
	w.holds("file", "kept\n")
	w.clears()
}

func TestUndeliveredWorkOutlivesTheNode(t *testing.T) {
	t.Parallel()
	// cutOff starts a task on a network home, and has it write while the delegator is away.
	cutOff := func(w *world, then string, flags ...string) (task *harness.Process, home string, mend func()) {
		home = w.networkHome()
		harness.Put(w.T, w.At("file"), "")
		script := fmt.Sprintf("cat file; echo ready; %s; echo kept >> file; touch %s/written; %s", w.Until("cut"), w.Mkdir("told"), then)
		task = w.task("&writable="+w.Path("told"), script, flags...)
		task.Says("ready")
		mend = w.box.Cut()
		w.Signal("cut")
		harness.Eventually(w.T, harness.Exists(w.Path("told", "written")))
		return task, home, mend
	}
	rescued := func(home string, want int) func() error {
		return func() error {
			if copies, _ := filepath.Glob(filepath.Join(home, "rescue", "awcp-*", ".state")); len(copies) != want {
				return fmt.Errorf("the rescued results are %v", copies)
			}
			return nil
		}
	}
	t.Run("a result, when the job is killed without warning", func(t *testing.T) {
		w := newWorld(t)
		task, home, mend := cutOff(w, "echo done", "--transport", "archive")
		harness.Eventually(t, rescued(home, 1))
		w.loseNode()
		mend()
		if output := task.Succeeds(); output != "ready\ndone\n" {
			t.Errorf("the task printed %q", output)
		}
		w.holds("file", "kept\n")
		harness.Eventually(t, rescued(home, 0))
		w.clears()
	})
	t.Run("a result, when a login node is restarted", func(t *testing.T) {
		w := newWorld(t)
		w.url = "ssh://box?program=" + w.Binary
		task, home, mend := cutOff(w, "true", "--transport", "archive")
		harness.Eventually(t, rescued(home, 1))
		w.loseNode()
		mend()
		task.Succeeds()
		w.holds("file", "kept\n")
		harness.Eventually(t, rescued(home, 0))
	})
	t.Run("a copy that the task still works on, of a lease that ends meanwhile", func(t *testing.T) {
		w := newWorld(t)
		_, home, mend := cutOff(w, w.Until("never"), "--transport", "archive")
		w.slurm("scancel", w.jobs("%i"))
		harness.Eventually(t, rescued(home, 1))
		w.loseNode()
		w.Start("cancel", "last").Succeeds()
		w.Daemon.Kill()
		mend()
		w.StartDaemon()
		harness.Eventually(t, rescued(home, 0))
		w.Start("apply", "last").Succeeds()
		w.holds("file", "kept\n")
		w.clears()
	})
	t.Run("a copy that cannot be packed", func(t *testing.T) {
		testenv.Soak(t)
		w := newWorld(t)
		home := w.networkHome()
		task := w.task("&sandbox=job", `echo kept > file; mkfifo pipe; mv "$PWD" ../moved`, "--transport", "archive")
		task.Fails("could not be packed", w.Path("mounted", "rescue"))
		w.clears()
		w.wipeTmp()
		harness.Must(t, harness.Holds(filepath.Join(home, "rescue", w.Status("last").ID, "moved", "file"), "kept\n")())
	})
	t.Run("a mount's queue", func(t *testing.T) {
		w := newWorld(t)
		task, home, mend := cutOff(w, w.Until("never"))
		w.slurm("scancel", w.jobs("%i"))
		harness.Eventually(t, rescued(home, 1))
		w.loseNode()
		mend()
		id := w.Status("last").ID
		task.Fails("CANCELLED", w.Path("mounted", "rescue", id))
		w.clears()
		w.Prints(filepath.Join(home, "rescue", id), "find . -name '*-file' -exec cat {} +", "kept")
	})
}
