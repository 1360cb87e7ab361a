//go:build linux

package integration

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const untilGo = "echo waiting; until test -e go; do sleep 0.05; done; "

// outlive waits until the last lease's present expiry, which it has renewed, is well past.
func (w *world) outlive() {
	w.t.Helper()
	first := w.status("last").ActiveLease.ExpiresAt
	w.start("renew", "last", "--ttl", "1s").fails("left already")
	w.start("renew", "last", "--ttl", "10m").succeeds()
	time.Sleep(time.Until(first.Add(1500 * time.Millisecond)))
}

// After the cut, only a renewed certificate lets the mount back in.
func TestRenewExtendsTheLeaseAndItsCertificate(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"mount", "sshfs"} {
		t.Run(transport, func(t *testing.T) {
			w := newWorld(t)
			task := w.delegate(w.startExecutor().url, untilGo+"echo late > file", "--ttl", "8s", "--transport", transport)
			task.says("waiting")
			w.start("renew", "last", "--ttl", "2h").fails("allows 1h0m0s")
			w.outlive()
			w.killDaemon()
			put(t, w.at("go"), "")
			task.succeeds()
			must(t, holds(w.at("file"), "late\n")())
			w.start("renew", "last").fails("only a running lease")
		})
	}
	t.Run("share", func(t *testing.T) {
		s := newWorld(t).shareAndMount(sharing{shareFlags: []string{"--ttl", "8s"}})
		s.outlive()
		s.link.Cut()
		s.sh(s.mnt, "mkdir late")
		s.mount.stop()
		s.startMount(sharing{}) // with the ticket as it has been rewritten
		s.converges()
	})
}

func TestExecutorAdmission(t *testing.T) {
	w := newWorld(t)
	url := w.startExecutor("--max-tasks", "1", "--max-ttl", "10m", "--read-only").url
	w.delegate(url, "true", "--read-only").fails("longer than the executor's limit of 10m0s", "--ttl")
	w.delegate(url, "true", "--ttl", "1m").fails("no leases in mode rw")
	w.ends(protocol.StateError, protocol.Declined)
	first := w.delegate(url, untilGo, "--ttl", "1m", "--read-only")
	first.says("waiting")
	w.delegate(url, "true", "--ttl", "1m", "--read-only").fails("busy", "--max-tasks")
	put(t, w.at("go"), "")
	first.succeeds()
	w.delegate(url, "true", "--ttl", "1m", "--read-only").succeeds()
}

func TestUnstartedInvitationTimesOut(t *testing.T) {
	url := newBareWorld(t).startExecutor("--no-auth", "--max-tasks", "1", "--start-timeout", "300ms").url
	answers := func(method, route string, body protocol.Invite, want string) func() error {
		return func() error {
			if _, got := call(t, method, url+route, body); !strings.Contains(got, want) {
				return errors.New(got)
			}
			return nil
		}
	}
	must(t, answers(http.MethodPost, "", invitation("first", "", protocol.Archive, protocol.ReadWrite), "ACCEPT")())
	eventually(t, answers(http.MethodGet, "/tasks/first/result", protocol.Invite{}, "START_EXPIRED"))
	must(t, answers(http.MethodPost, "", invitation("second", "", protocol.Archive, protocol.ReadWrite), "ACCEPT")())
}

func TestDaemonKilledBeforeTheTaskRuns(t *testing.T) {
	t.Parallel()
	t.Run("invited", func(t *testing.T) {
		w := newWorld(t)
		s := w.newStandIn(protocol.TypeInvite)
		task := w.delegate(s.url, "")
		<-s.held
		w.killDaemon()
		task.fails("the daemon stopped")
		if reason := w.ends(protocol.StateError, protocol.SetupFailed).Error.Message; !strings.Contains(reason, "before the task had started") {
			t.Errorf("the reason is %q", reason)
		}
	})
	t.Run("started", func(t *testing.T) {
		w := newWorld(t)
		s := w.newStandIn(protocol.TypeStart)
		w.delegate(s.url, "", "--transport", "sshfs")
		<-s.held
		w.killDaemon()
		<-s.starts // it cannot know whether START arrived
		close(s.finished)
		w.ends(protocol.StateCompleted, "")
	})
}

func TestResultWaitsForAKilledDaemon(t *testing.T) {
	t.Parallel()
	for _, executorToo := range []bool{false, true} {
		t.Run(fmt.Sprint("executor too: ", executorToo), func(t *testing.T) {
			w := newWorld(t)
			listen := freeAddress()
			e := w.startExecutor("--no-auth", "--listen", listen, "--writable", w.mkdir("out"))
			id := w.delegate(e.url, "echo work > file; cd "+w.dir+"; touch out/began; "+untilGo+"echo all done", "--transport", "archive", "--detach").succeeds()
			result := func(want string) func() error {
				return func() error {
					if _, got := call(t, http.MethodGet, e.url+"/tasks/"+strings.TrimSpace(id)+"/result", ""); !strings.Contains(got, want) {
						return errors.New(got)
					}
					return nil
				}
			}
			eventually(t, exists(w.path("out/began")))
			w.daemon.kill()
			put(t, w.path("go"), "")
			eventually(t, result(`"completed"`))
			if executorToo {
				e.kill()
				w.startExecutor("--no-auth", "--listen", listen)
			}
			w.startDaemon()
			if got := w.ends(protocol.StateCompleted, "").Result.Summary; got != "waiting\nall done" {
				t.Errorf("summary %q", got)
			}
			must(t, holds(w.at("file"), "work\n")())
			eventually(t, result("not_found")) // acknowledged

			w.killDaemon()
			w.ends(protocol.StateCompleted, "")
		})
	}
}

func TestEndingSurvivesAKilledDaemon(t *testing.T) {
	t.Parallel()
	t.Run("cancel", func(t *testing.T) {
		w := newWorld(t)
		e := w.startExecutor()
		link, err := netsim.Start(e.address(), 0)
		must(t, err)
		w.atEnd(link.Close)
		task := w.delegate(link.Addr(), stubbornTask)
		pid := task.says(`pid (\d+)`)
		link.BlackHole()
		before := w.status("last").UpdatedAt
		cancel := w.start("cancel", "last")
		eventually(t, func() error {
			if w.status("last").UpdatedAt == before {
				return errors.New("the cancel is not on record")
			}
			return nil
		})
		w.daemon.freeze()
		link.Restore()
		w.killDaemon()
		cancel.succeeds()
		w.ends(protocol.StateCancelled, protocol.Cancelled)
		eventually(t, dead(pid))
	})
	t.Run("expiry", func(t *testing.T) {
		w := newWorld(t)
		w.delegate(w.startExecutor("--writable", w.mkdir("out")).url, "echo $$ > "+w.path("out/pid")+"; sleep 100", "--ttl", "4s", "--detach").succeeds()
		eventually(t, exists(w.path("out/pid")))
		w.daemon.kill()
		eventually(t, dead(w.sh(w.path("out"), "until test -s pid; do sleep 0.01; done; cat pid"))) // by the executor's own clock
		w.startDaemon()
		w.ends(protocol.StateExpired, protocol.Expired)
	})
}

func TestExecutorKilledBeforeStart(t *testing.T) {
	w := newBareWorld(t)
	listen := freeAddress()
	e := w.startExecutor("--no-auth", "--listen", listen)
	call(t, http.MethodPost, e.url, invitation("dlg", "", protocol.Archive, protocol.ReadWrite))
	e.kill()
	w.startExecutor("--no-auth", "--listen", listen)
	if _, events := call(t, http.MethodGet, e.url+"/tasks/dlg/events", ""); !strings.Contains(events, "NOT_FOUND") || !strings.Contains(events, "restarted") {
		t.Errorf("the events: %s", events)
	}
	if _, answer := call(t, http.MethodPost, e.url, invitation("dlg", "", protocol.Archive, protocol.ReadWrite)); !strings.Contains(answer, "ACCEPT") {
		t.Errorf("a second invitation: %s", answer)
	}
}

func TestRetentionKeepsWhatIsStaged(t *testing.T) {
	w := newWorld(t, "--retention", "1ms")
	url := w.startExecutor().url
	w.delegate(url, "echo staged > file", "--snapshot-mode", "staged").succeeds()
	staged := w.status("last").ID
	w.delegate(url, "true").succeeds()
	old := w.status("last").ID
	w.killDaemon()
	eventually(t, absent(w.home+"/leases/"+old))
	w.start("status", old).fails("no lease")
	w.start("apply", staged).succeeds()
	must(t, holds(w.at("file"), "staged\n")())
}
