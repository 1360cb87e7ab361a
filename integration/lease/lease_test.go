//go:build linux

package lease

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const untilGo = "echo waiting; until test -e go; do sleep 0.05; done; "

// outlive waits until the last lease's present expiry, which it has renewed, is well past.
func outlive(w *harness.World) {
	w.T.Helper()
	first := w.Status("last").ActiveLease.ExpiresAt
	w.Start("renew", "last", "--ttl", "1s").Fails("left already")
	w.Start("renew", "last", "--ttl", "10m").Succeeds()
	time.Sleep(time.Until(first.Add(1500 * time.Millisecond)))
}

// After the cut, only a renewed certificate lets the mount back in.
func TestRenewExtendsTheLeaseAndItsCertificate(t *testing.T) {
	t.Parallel()
	for _, transport := range testenv.Size([]string{"mount"}, []string{"mount", "sshfs"}) {
		t.Run(transport, func(t *testing.T) {
			w := harness.NewWorld(t)
			task := w.Delegate(w.StartExecutor().URL, untilGo+"echo late > file", "--ttl", "8s", "--transport", transport)
			task.Says("waiting")
			w.Start("renew", "last", "--ttl", "2h").Fails("allows 1h0m0s")
			outlive(w)
			w.KillDaemon()
			harness.Put(t, w.At("go"), "")
			task.Succeeds()
			harness.Must(t, harness.Holds(w.At("file"), "late\n")())
			w.Start("renew", "last").Fails("only a running lease")
		})
	}
	t.Run("share", func(t *testing.T) {
		s := harness.NewWorld(t).ShareAndMount(harness.Sharing{ShareFlags: []string{"--ttl", "8s"}})
		outlive(s.World)
		s.Link.Cut()
		s.Sh(s.Mnt, "mkdir late")
		s.Mount.Stop()
		s.StartMount(harness.Sharing{}) // with the ticket as it has been rewritten
		s.Converges()
	})
}

func TestExecutorAdmission(t *testing.T) {
	w := harness.NewWorld(t)
	url := w.StartExecutor("--max-tasks", "1", "--max-ttl", "10m", "--read-only").URL
	w.Delegate(url, "true", "--read-only").Fails("longer than the executor's limit of 10m0s", "--ttl")
	w.Delegate(url, "true", "--ttl", "1m").Fails("no leases in mode rw")
	w.Ends(protocol.StateError, protocol.Declined)
	first := w.Delegate(url, untilGo, "--ttl", "1m", "--read-only")
	first.Says("waiting")
	w.Delegate(url, "true", "--ttl", "1m", "--read-only").Fails("busy", "--max-tasks")
	harness.Put(t, w.At("go"), "")
	first.Succeeds()
	w.Delegate(url, "true", "--ttl", "1m", "--read-only").Succeeds()
}

func TestUnstartedInvitationTimesOut(t *testing.T) {
	url := harness.NewBareWorld(t).StartExecutor("--no-auth", "--max-tasks", "1", "--start-timeout", "300ms").URL
	answers := func(method, route string, body protocol.Invite, want string) func() error {
		return func() error {
			if _, got := harness.Call(t, method, url+route, body); !strings.Contains(got, want) {
				return errors.New(got)
			}
			return nil
		}
	}
	harness.Must(t, answers(http.MethodPost, "", harness.Invitation("first", "", protocol.Archive, protocol.ReadWrite), "ACCEPT")())
	harness.Eventually(t, answers(http.MethodGet, "/tasks/first/result", protocol.Invite{}, "START_EXPIRED"))
	harness.Must(t, answers(http.MethodPost, "", harness.Invitation("second", "", protocol.Archive, protocol.ReadWrite), "ACCEPT")())
}

func TestDaemonKilledBeforeTheTaskRuns(t *testing.T) {
	harness.DetectRaces(t)
	t.Parallel()
	t.Run("invited", func(t *testing.T) {
		w := harness.NewWorld(t)
		s := w.NewStandIn(protocol.TypeInvite)
		task := w.Delegate(s.URL, "")
		<-s.Held
		w.KillDaemon()
		task.Fails("the daemon stopped")
		if reason := w.Ends(protocol.StateError, protocol.SetupFailed).Error.Message; !strings.Contains(reason, "before the task had started") {
			t.Errorf("the reason is %q", reason)
		}
	})
	t.Run("started", func(t *testing.T) {
		w := harness.NewWorld(t)
		s := w.NewStandIn(protocol.TypeStart)
		w.Delegate(s.URL, "", "--transport", "sshfs")
		<-s.Held
		w.KillDaemon()
		<-s.Starts // it cannot know whether START arrived
		close(s.Finished)
		w.Ends(protocol.StateCompleted, "")
	})
}

func TestResultWaitsForAKilledDaemon(t *testing.T) {
	harness.DetectRaces(t)
	t.Parallel()
	for _, executorToo := range testenv.Size([]bool{true}, []bool{false, true}) {
		t.Run(fmt.Sprint("executor too: ", executorToo), func(t *testing.T) {
			w := harness.NewWorld(t)
			listen := harness.FreeAddress()
			e := w.StartExecutor("--no-auth", "--listen", listen, "--writable", w.Mkdir("out"))
			id := w.Delegate(e.URL, "echo work > file; touch "+w.Path("out/began")+"; cd "+w.Signals()+"; "+untilGo+"echo all done", "--transport", "archive", "--detach").Succeeds()
			result := func(want string) func() error {
				return func() error {
					if _, got := harness.Call(t, http.MethodGet, e.URL+"/tasks/"+strings.TrimSpace(id)+"/result", ""); !strings.Contains(got, want) {
						return errors.New(got)
					}
					return nil
				}
			}
			harness.Eventually(t, harness.Exists(w.Path("out/began")))
			w.Daemon.Kill()
			w.Signal("go")
			harness.Eventually(t, result(`"completed"`))
			if executorToo {
				e.Kill()
				w.StartExecutor("--no-auth", "--listen", listen)
			}
			w.StartDaemon()
			if got := w.Ends(protocol.StateCompleted, "").Result.Summary; got != "waiting\nall done" {
				t.Errorf("summary %q", got)
			}
			harness.Must(t, harness.Holds(w.At("file"), "work\n")())
			harness.Eventually(t, result("not_found")) // acknowledged

			w.KillDaemon()
			w.Ends(protocol.StateCompleted, "")
		})
	}
}

func TestEndingSurvivesAKilledDaemon(t *testing.T) {
	harness.DetectRaces(t)
	t.Parallel()
	t.Run("cancel", func(t *testing.T) {
		w := harness.NewWorld(t)
		e := w.StartExecutor()
		link, err := netsim.Start(e.Address(), 0)
		harness.Must(t, err)
		w.AtEnd(link.Close)
		task := w.Delegate(link.Addr(), harness.StubbornTask)
		pid := task.TaskPID()
		link.BlackHole()
		before := w.Status("last").UpdatedAt
		cancel := w.Start("cancel", "last")
		harness.Eventually(t, func() error {
			if w.Status("last").UpdatedAt == before {
				return errors.New("the cancel is not on record")
			}
			return nil
		})
		w.Daemon.Freeze()
		link.Restore()
		w.KillDaemon()
		cancel.Succeeds()
		w.Ends(protocol.StateCancelled, protocol.Cancelled)
		harness.Eventually(t, harness.Dead(pid))
	})
	t.Run("expiry", func(t *testing.T) {
		w := harness.NewWorld(t)
		w.Delegate(w.StartExecutor("--writable", w.Mkdir("out")).URL, harness.PrintPID+" > "+w.Path("out/pid")+"; sleep 100", "--ttl", "4s", "--detach").Succeeds()
		harness.Eventually(t, harness.Exists(w.Path("out/pid")))
		pid := harness.HostPID(t, w.Sh(w.Path("out"), "until test -s pid; do sleep 0.01; done; cat pid"))
		w.Daemon.Kill()
		harness.Eventually(t, harness.Dead(pid)) // by the executor's own clock
		w.StartDaemon()
		w.Ends(protocol.StateExpired, protocol.Expired)
	})
}

func TestExecutorKilledBeforeStart(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewBareWorld(t)
	listen := harness.FreeAddress()
	e := w.StartExecutor("--no-auth", "--listen", listen)
	harness.Call(t, http.MethodPost, e.URL, harness.Invitation("dlg", "", protocol.Archive, protocol.ReadWrite))
	e.Kill()
	w.StartExecutor("--no-auth", "--listen", listen)
	if _, events := harness.Call(t, http.MethodGet, e.URL+"/tasks/dlg/events", ""); !strings.Contains(events, "NOT_FOUND") || !strings.Contains(events, "restarted") {
		t.Errorf("the events: %s", events)
	}
	if _, answer := harness.Call(t, http.MethodPost, e.URL, harness.Invitation("dlg", "", protocol.Archive, protocol.ReadWrite)); !strings.Contains(answer, "ACCEPT") {
		t.Errorf("a second invitation: %s", answer)
	}
}

func TestRetentionKeepsWhatIsStaged(t *testing.T) {
	w := harness.NewWorld(t, "--retention", "1ms")
	url := w.StartExecutor().URL
	w.Delegate(url, "echo staged > file", "--snapshot-mode", "staged").Succeeds()
	staged := w.Status("last").ID
	w.Delegate(url, "true").Succeeds()
	old := w.Status("last").ID
	w.KillDaemon()
	harness.Eventually(t, harness.Absent(w.Home+"/leases/"+old))
	w.Start("status", old).Fails("no lease")
	w.Start("apply", staged).Succeeds()
	harness.Must(t, harness.Holds(w.At("file"), "staged\n")())
}

func TestWorkThatWasStagedForLongCanBeUndone(t *testing.T) {
	const retention = 10 * time.Second
	w := harness.NewWorld(t, "--retention", retention.String())
	w.Sh(w.Src, "echo precious > file")
	w.Review("rm file", "--name", "late").Succeeds()
	w.Task("true").Succeeds()
	old := w.Status("last")
	time.Sleep(time.Until(old.UpdatedAt.Add(retention)))
	w.Start("apply", "late").Succeeds()
	w.KillDaemon() // the next one sweeps at once
	harness.Eventually(t, harness.Absent(w.Home+"/leases/"+old.ID))
	w.Start("undo", "late").Succeeds()
	w.Prints(w.Src, "cat file", "precious")
}
