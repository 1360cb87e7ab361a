//go:build linux

package integration

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
	"github.com/awcp-mount/awcp-mount/protocol"
)

var stormRuns = flag.Int("storms", 1, "how many times to unpack a tree through 20 cuts and 3 kills")

func (w *world) killDaemon() {
	w.t.Helper()
	w.daemon.kill()
	w.startDaemon()
}

// storm cuts the link 20 times and kills the daemon 3 times, each while progress rises towards 1.
func (w *world) storm(link *netsim.Proxy, random *rand.Rand, progress func() float64) {
	w.t.Helper()
	const faults, kills = 23, 3
	for i, kind := range random.Perm(faults) {
		eventually(w.t, func() error {
			if done := progress(); done < float64(i+1)/(faults+4) {
				return fmt.Errorf("stuck at %.2f", done)
			}
			return nil
		})
		if kind < kills {
			w.killDaemon()
		} else {
			link.Cut()
		}
	}
}

// fillTree makes a tree with all that an archive of a project holds.
func fillTree(t *testing.T, root string, random *rand.Rand) {
	t.Helper()
	for i := range 600 {
		path := filepath.Join(root, fmt.Sprintf("d%d/e%d/f%d", i%7, i%11, i))
		content := make([]byte, random.IntN(1<<(4+random.IntN(15))))
		for j := range content {
			content[j] = byte(random.Uint32())
		}
		put(t, path, string(content))
		switch i % 20 {
		case 0:
			must(t, os.Symlink("../"+filepath.Base(path), path+".link"))
		case 1:
			must(t, os.Link(path, path+".also"))
		case 2:
			must(t, os.Chmod(path, 0o555))
		}
	}
}

func TestUntarThroughCutsAndKills(t *testing.T) {
	t.Parallel()
	for seed := range *stormRuns {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			w := newWorld(t)
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			fillTree(t, w.path("original"), random)
			w.sh(w.path("original"), "tar -cf ../tree.tar .")
			archive, err := os.ReadFile(w.path("tree.tar"))
			must(t, err)
			s := w.shareAndMount(sharing{roundTrip: far})
			cmd := w.command("tar", "-xf", "-", "-C", s.mnt)
			feed, err := cmd.StdinPipe()
			must(t, err)
			tar := w.launch(cmd)
			// tar is fed just ahead of each fault, so that all of them find ops in flight.
			fed := 0
			w.storm(s.link, random, func() float64 {
				n, _ := feed.Write(archive[fed:min(len(archive), fed+len(archive)/100)])
				fed += n
				time.Sleep(time.Duration(random.IntN(15_000)) * time.Microsecond)
				return float64(fed) / float64(len(archive))
			})
			if !tar.running() {
				t.Fatalf("tar ended during the storm: %v", tar)
			}
			_, err = feed.Write(archive[fed:])
			must(t, errors.Join(err, feed.Close()))
			tar.succeeds()
			must(t, sameTrees(w.path("original"), s.mnt))
			s.mount.stop()
			must(t, sameTrees(w.path("original"), w.src))
			w.sh(w.src, "tar -df ../tree.tar")
		})
	}
}

// Appends, exclusive creates and renames each go wrong visibly if they happen twice or never.
func TestEachMutationHappensOnce(t *testing.T) {
	const rounds = 150
	w := newWorld(t)
	e := w.startExecutor()
	link, err := netsim.Start(e.address(), 4*time.Millisecond)
	must(t, err)
	w.atEnd(link.Close)
	task := w.delegate(link.Addr(), fmt.Sprintf(`
		exec 3>> log 4> gone 5< gone; rm gone; mkdir 0
		for i in $(seq %d); do
			echo $i >&3; echo $i >&4; echo $i
			mkdir lock; mv $((i - 1)) $i; rmdir lock
		done
		cat <&5 > was-gone`, rounds))
	w.storm(link, rand.New(rand.NewPCG(1, 0)), func() float64 {
		log, _ := os.ReadFile(w.at("log"))
		return float64(strings.Count(string(log), "\n")) / rounds
	})
	want := w.sh(w.dir, fmt.Sprintf("seq %d", rounds)) + "\n"
	if got := task.succeeds(); got != want {
		t.Errorf("the output has gaps or repeats: %q", got)
	}
	must(t, errors.Join(holds(w.at("log"), want)(), holds(w.at("was-gone"), want)()))
	if got := w.sh(w.src, "echo *"); got != fmt.Sprintf("%d log was-gone", rounds) {
		t.Errorf("the source has %q", got)
	}
}

func TestMountResumes(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct{ begin, end func(*shared) }{
		"black hole": {func(s *shared) { s.link.BlackHole() }, func(s *shared) { s.link.Restore() }},
		"daemon killed": {
			func(s *shared) { s.share.freeze(); s.daemon.kill() },
			func(s *shared) { s.share.signal(syscall.SIGCONT) },
		},
		"daemon stopped": {func(s *shared) { s.daemon.stop() }, func(*shared) {}},
		"share killed":   {func(s *shared) { s.share.kill() }, (*shared).startShare},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			for _, name := range []string{"cached", "edited", "removed", "dir/inner"} {
				put(t, w.at(name), "before")
			}
			large := strings.Repeat("0123456789", 500_000)
			put(t, w.at("dir/large"), large)
			s := w.shareAndMount(sharing{})
			must(t, errors.Join(holds(s.in("cached"), "before")(), holds(s.in("edited"), "before")(), exists(s.in("removed"))()))
			reading, writing := openFile(t, s.in("dir/large")), openFile(t, s.in("dir/written"))
			_, err := writing.WriteString("one ")
			must(t, errors.Join(err, writing.Sync()))

			outage.begin(s)
			must(t, holds(s.in("cached"), "before")())
			w.sh(w.src, "printf after > edited; rm removed; printf new > new; mv dir moved")
			outage.end(s)

			_, err = writing.WriteString("two")
			must(t, errors.Join(err, writing.Sync(), holds(w.at("moved/written"), "one two")()))
			if got, err := io.ReadAll(reading); err != nil || string(got) != large {
				t.Errorf("read %d bytes: %v", len(got), err)
			}
			s.converges()
			must(t, errors.Join(reading.Close(), writing.Close()))
			s.mount.stop()
			s.share.stop()
			eventually(t, func() error {
				if w.daemon.running() {
					return nil
				}
				return w.daemonHasLeft()
			})
		})
	}
}

// cpuTicks returns the hundredths of a second that a process has run for.
func cpuTicks(t *testing.T, p *process) int {
	t.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	must(t, err)
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
	user, _ := strconv.Atoi(fields[12])
	system, _ := strconv.Atoi(fields[13])
	return user + system
}

func TestWaitingOnADeadLinkIsIdleAndKillable(t *testing.T) {
	w := newWorld(t)
	put(t, w.at("cold"), strings.Repeat("x", 5<<20))
	s := w.shareAndMount(sharing{})
	// The mkdir will hold the directory's lock, and a lookup behind that cannot be interrupted.
	must(t, exists(s.in("cold"))())
	s.link.BlackHole()
	before := cpuTicks(t, s.mount) + cpuTicks(t, s.daemon)
	waiters := []*process{s.shell(s.mnt, "exec cat cold"), s.shell(s.mnt, "exec mkdir new"), s.shell(s.mnt, "exec df .")}
	time.Sleep(9 * time.Second) // across the moment when the link is given up
	if used := cpuTicks(t, s.mount) + cpuTicks(t, s.daemon) - before; used > 100 {
		t.Errorf("%d ticks were used on a dead link", used)
	}
	waiters[2].succeeds() // it waits only while the link is thought alive
	for _, waiter := range waiters[:2] {
		if !waiter.running() {
			t.Fatalf("did not wait: %v", waiter)
		}
		waiter.signal(syscall.SIGTERM)
		waiter.wait()
	}
	s.link.Restore()
	s.converges()
}

func TestUndeliveredChangesAreRescued(t *testing.T) {
	w := newWorld(t)
	e := w.startExecutor()
	link, err := netsim.Start(e.address(), 0)
	must(t, err)
	w.atEnd(link.Close)
	task := w.delegate(link.Addr(), "echo ready; until test -e "+w.path("go")+"; do sleep 0.02; done; echo precious > work", "--ttl", "6s")
	task.says("ready")
	link.BlackHole()
	put(t, w.path("go"), "")
	task.fails("the lease expired", "did not confirm")
	w.ends(protocol.StateExpired, protocol.Expired)
	eventually(t, w.rescued("work", "precious\n"))
	must(t, absent(w.at("work"))())
}

// rescued returns a check that a rescue folder has that content for a file of that name.
func (w *world) rescued(name, content string) func() error {
	return func() error {
		saved, _ := filepath.Glob(filepath.Join(w.home, "rescue/*/*/*-"+name))
		if len(saved) != 1 {
			return fmt.Errorf("rescued as %q", saved)
		}
		return holds(saved[0], content)()
	}
}

func TestSecondSignalGivesUpOnTheSource(t *testing.T) {
	s := newWorld(t).shareAndMount(sharing{})
	s.link.BlackHole()
	put(t, s.in("work"), "precious")
	eventually(t, func() error {
		if s.mount.signal(syscall.SIGTERM); s.mount.running() {
			return errors.New("still mounted")
		}
		return nil
	})
	s.mount.fails(`"work" did not reach the source`, "rescue")
	must(t, s.rescued("work", "precious")())
	s.share.signal(syscall.SIGTERM)
	s.share.fails("did not confirm")
}
