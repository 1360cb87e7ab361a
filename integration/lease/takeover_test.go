//go:build linux

package lease

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// onEachHost runs a test with a task of run, and with one on an executor.
func onEachHost(t *testing.T, test func(w *harness.World, start func(script string, flags ...string) *harness.Process)) {
	t.Parallel()
	t.Run("run", func(t *testing.T) {
		w := harness.NewWorld(t)
		test(w, w.Task)
	})
	for _, transport := range testenv.Size([]string{"mount"}, []string{"mount", "sshfs"}) {
		t.Run(transport, func(t *testing.T) {
			w := harness.NewWorld(t)
			url := w.StartExecutor().URL
			test(w, func(script string, flags ...string) *harness.Process {
				return w.Delegate(url, script, append(flags, "--transport", transport)...)
			})
		})
	}
}

func TestPauseEditResume(t *testing.T) {
	harness.DetectRaces(t)
	onEachHost(t, func(w *harness.World, start func(string, ...string) *harness.Process) {
		w.Sh(w.Src, "echo old | tee edited doomed")
		task := start(`cat edited; rm doomed; (while :; do echo tick >> ticks; echo tick >> "$TMPDIR/ticks"; sleep 0.01; done) &
			until [ -s ticks ]; do sleep 0.01; done; ` + harness.PrintPID + `; echo "began in $TMPDIR."
			until grep -q "carry on" "$AWCP_MANIFEST"; do sleep 0.01; done
			kill $!; cat edited added doomed > seen; awcp-mount report >> seen; awcp-mount report >> seen; echo task > edited`)
		private := "/proc/" + task.TaskPID() + "/root" + task.Says(`began in (.*)\.`)
		w.Start("resume", "last").Fails("not paused")
		if !strings.Contains(w.Start("pause", "last").Succeeds(), "paused") {
			w.T.Error("the status does not say so")
		}
		// All that it wrote has arrived, and it writes no more.
		before := w.Sh(w.Src, "wc -l < ticks")
		w.Sh(w.Src, fmt.Sprintf("test $(($(wc -l < ticks) - $(wc -l < %s/ticks))) -ge 0; echo owner | tee edited added", private))
		w.Start("undo", "last", "doomed").Succeeds()
		w.KillDaemon()
		w.Start("pause", "last").Succeeds()
		w.Prints(w.Src, "wc -l < ticks", before)

		w.Start("resume", "last", "--note", "carry on").Succeeds()
		task.Succeeds()
		w.Prints(w.Src, "cat seen", "owner\nowner\nold\nNote from the owner: carry on")
		if lease := w.Ends(protocol.StateCompleted, ""); lease.Paused || len(lease.Notices) > 0 {
			w.T.Errorf("it ended as %+v", lease)
		}
		w.Start("undo", "last", "--to", "pause-1").Succeeds()
		w.Prints(w.Src, "wc -l < ticks; cat edited; ls", before+"\nowner\nadded\nedited\nticks")
	})
}

func TestStepRunsToTheNextCheckpoint(t *testing.T) {
	onEachHost(t, func(w *harness.World, start func(string, ...string) *harness.Process) {
		task := start(`echo began; until [ -e go ]; do sleep 0.01; done
			for n in 1 2 3; do seq ${n}0000 > work; awcp-mount report --checkpoint "step $n"; done; echo done > work`)
		task.Says("began")
		w.Start("pause", "last").Succeeds()
		harness.Put(w.T, w.At("go"), "")
		for _, want := range []string{"10000", "20000"} {
			w.Start("resume", "--step", "last").Succeeds()
			if w.Prints(w.Src, "tail -1 work", want); !w.Status("last").Paused {
				w.T.Fatal("it is not paused")
			}
		}
		w.Start("resume", "last").Succeeds()
		task.Succeeds()
		w.Start("undo", "last", "--to", "Step 3").Succeeds()
		w.Prints(w.Src, "tail -1 work", "30000")
	})
}

func TestAPausedTaskCanBeCancelled(t *testing.T) {
	onEachHost(t, func(w *harness.World, start func(string, ...string) *harness.Process) {
		task := start(`trap 'echo bye > last; exit' TERM; echo began; while :; do sleep 0.01; done`)
		task.Says("began")
		w.Start("pause", "last").Succeeds()
		w.Start("cancel", "last").Succeeds()
		task.Fails("cancelled")
	})
}

func TestReportAndAsk(t *testing.T) {
	onEachHost(t, func(w *harness.World, start func(string, ...string) *harness.Process) {
		task := start(`awcp-mount report --intent "tidy up" --reasoning "it is a mess" --progress 25% --confidence .9 one file done
			if awcp-mount report --progress 2 || awcp-mount report --checkpoint end; then exit 1; fi
			echo draft > plan; awcp-mount ask "Which port?" > port
			if awcp-mount ask May I drop it 2> refusal; then exit 1; fi`)
		w.Asked("", "")
		harness.Must(w.T, harness.Holds(w.At("plan"), "draft\n")())
		w.KillDaemon()
		id := w.Asked("", "")
		task.Says("Which port")
		w.Start("answer", id, "use", "8080").Succeeds()
		harness.Eventually(w.T, harness.Holds(w.At("port"), "use 8080\n"))
		w.Start("deny", w.Asked("", ""), "--reason", "ask my boss").Succeeds()
		task.Succeeds()
		w.Sh(w.Src, "grep 'did not answer: ask my boss' refusal")

		var said []string
		for _, e := range w.Entries() {
			if e.Value != nil {
				e.Text += fmt.Sprint(" ", *e.Value)
			}
			said = append(said, fmt.Sprintf("%s %s %s", e.Actor, e.Action, e.Text))
		}
		for _, want := range []string{"task intent tidy up", "task reasoning it is a mess", "task progress one file done 0.25", "task confidence  0.9", "owner answer use 8080"} {
			if !slices.Contains(said, want) {
				w.T.Errorf("%q is not in %q", want, said)
			}
		}
	})
}

func TestWhatCannotBePausedSaysSo(t *testing.T) {
	w := harness.NewWorld(t)
	w.Refuses(w.Start("report", "--intent", "x"), "for a task")
	task := w.Delegate(w.StartExecutor().URL, `awcp-mount report --checkpoint one; test "$(awcp-mount ask go?)" = yes`, "--transport", "archive")
	id := w.Asked("", "")
	w.Start("pause", "last").Fails("live mount")
	w.Start("approve", id).Succeeds()
	task.Succeeds()
	w.Start("pause", "last").Fails("not running")
	w.ShareOnly(harness.Sharing{})
	w.Start("pause", "last").Fails("no task")
}
