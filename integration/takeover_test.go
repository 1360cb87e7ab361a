//go:build linux

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// onEachHost runs a test with a task of run, and with one on an executor.
func onEachHost(t *testing.T, test func(w *world, start func(script string, flags ...string) *process)) {
	t.Parallel()
	t.Run("run", func(t *testing.T) {
		w := newWorld(t)
		test(w, w.task)
	})
	for _, transport := range []string{"mount", "sshfs"} {
		t.Run(transport, func(t *testing.T) {
			w := newWorld(t)
			url := w.startExecutor().url
			test(w, func(script string, flags ...string) *process {
				return w.delegate(url, script, append(flags, "--transport", transport)...)
			})
		})
	}
}

func TestPauseEditResume(t *testing.T) {
	onEachHost(t, func(w *world, start func(string, ...string) *process) {
		w.sh(w.src, "echo old | tee edited doomed")
		task := start(`cat edited; rm doomed; (while :; do echo tick >> ticks; echo tick >> "$TMPDIR/ticks"; sleep 0.01; done) &
			until [ -s ticks ]; do sleep 0.01; done; echo "began in $TMPDIR."
			until grep -q "carry on" "$AWCP_MANIFEST"; do sleep 0.01; done
			kill $!; cat edited added doomed > seen; awcp-mount report >> seen; awcp-mount report >> seen; echo task > edited`)
		private := task.says(`began in (.*)\.`)
		w.start("resume", "last").fails("not paused")
		if !strings.Contains(w.start("pause", "last").succeeds(), "paused") {
			w.t.Error("the status does not say so")
		}
		// All that it wrote has arrived, and it writes no more.
		before := w.sh(w.src, "wc -l < ticks")
		w.sh(w.src, fmt.Sprintf("test $(($(wc -l < ticks) - $(wc -l < %s/ticks))) -ge 0; echo owner | tee edited added", private))
		w.start("undo", "last", "doomed").succeeds()
		w.killDaemon()
		w.start("pause", "last").succeeds()
		w.prints(w.src, "wc -l < ticks", before)

		w.start("resume", "last", "--note", "carry on").succeeds()
		task.succeeds()
		w.prints(w.src, "cat seen", "owner\nowner\nold\nNote from the owner: carry on")
		if lease := w.ends(protocol.StateCompleted, ""); lease.Paused || len(lease.Notices) > 0 {
			w.t.Errorf("it ended as %+v", lease)
		}
		w.start("undo", "last", "--to", "pause-1").succeeds()
		w.prints(w.src, "wc -l < ticks; cat edited; ls", before+"\nowner\nadded\nedited\nticks")
	})
}

func TestStepRunsToTheNextCheckpoint(t *testing.T) {
	onEachHost(t, func(w *world, start func(string, ...string) *process) {
		task := start(`echo began; until [ -e go ]; do sleep 0.01; done
			for n in 1 2 3; do seq ${n}0000 > work; awcp-mount report --checkpoint "step $n"; done; echo done > work`)
		task.says("began")
		w.start("pause", "last").succeeds()
		put(w.t, w.at("go"), "")
		for _, want := range []string{"10000", "20000"} {
			w.start("resume", "--step", "last").succeeds()
			if w.prints(w.src, "tail -1 work", want); !w.status("last").Paused {
				w.t.Fatal("it is not paused")
			}
		}
		w.start("resume", "last").succeeds()
		task.succeeds()
		w.start("undo", "last", "--to", "Step 3").succeeds()
		w.prints(w.src, "tail -1 work", "30000")
	})
}

func TestAPausedTaskCanBeCancelled(t *testing.T) {
	onEachHost(t, func(w *world, start func(string, ...string) *process) {
		task := start(`trap 'echo bye > last; exit' TERM; echo began; while :; do sleep 0.01; done`)
		task.says("began")
		w.start("pause", "last").succeeds()
		w.start("cancel", "last").succeeds()
		task.fails("cancelled")
	})
}

func TestReportAndAsk(t *testing.T) {
	onEachHost(t, func(w *world, start func(string, ...string) *process) {
		task := start(`awcp-mount report --intent "tidy up" --reasoning "it is a mess" --progress 25% --confidence .9 one file done
			if awcp-mount report --progress 2 || awcp-mount report --checkpoint end; then exit 1; fi
			echo draft > plan; awcp-mount ask "Which port?" > port
			if awcp-mount ask May I drop it 2> refusal; then exit 1; fi`)
		w.asked("", "")
		must(w.t, holds(w.at("plan"), "draft\n")())
		w.killDaemon()
		id := w.asked("", "")
		task.says("Which port")
		w.start("answer", id, "use", "8080").succeeds()
		eventually(w.t, holds(w.at("port"), "use 8080\n"))
		w.start("deny", w.asked("", ""), "--reason", "ask my boss").succeeds()
		task.succeeds()
		w.sh(w.src, "grep 'did not answer: ask my boss' refusal")

		var said []string
		for _, e := range w.entries() {
			if e.Value != nil {
				e.Text += fmt.Sprint(" ", *e.Value)
			}
			said = append(said, fmt.Sprintf("%s %s %s", e.Actor, e.Action, e.Text))
		}
		for _, want := range []string{"task intent tidy up", "task reasoning it is a mess", "task progress one file done 0.25", "task confidence  0.9", "owner answer use 8080"} {
			if !slices.Contains(said, want) {
				w.t.Errorf("%q is not in %q", want, said)
			}
		}
	})
}

func TestWhatCannotBePausedSaysSo(t *testing.T) {
	w := newWorld(t)
	w.refuses(w.start("report", "--intent", "x"), "for a task")
	task := w.delegate(w.startExecutor().url, `awcp-mount report --checkpoint one; test "$(awcp-mount ask go?)" = yes`, "--transport", "archive")
	id := w.asked("", "")
	w.start("pause", "last").fails("live mount")
	w.start("approve", id).succeeds()
	task.succeeds()
	w.start("pause", "last").fails("not running")
	w.shareOnly(sharing{})
	w.start("pause", "last").fails("no task")
}
