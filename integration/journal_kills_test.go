//go:build linux

package integration

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// The mount sends the operation that a kill left in doubt again, which must not count twice.
func TestJournalKilledAmongRenames(t *testing.T) {
	const pairs = 40
	for name, flags := range map[string]uint{"rename": 0, "exchange": unix.RENAME_EXCHANGE} {
		for _, at := range []int{5, 10, 15} {
			t.Run(fmt.Sprint(name, at), func(t *testing.T) {
				w := newWorld(t)
				for i := range 2 * pairs {
					put(t, w.at(fmt.Sprint(i)), fmt.Sprint(i))
				}
				before := portray(t, w.src)
				s := w.shareAndMount(sharing{unproxied: true})
				renamed := make(chan error, 1)
				go func() {
					var err error
					for i := range pairs {
						err = errors.Join(err, rename(flags)(s.in(fmt.Sprint(i)), s.in(fmt.Sprint(pairs+i))))
					}
					renamed <- err
				}()
				w.daemon.killAt(holds(w.at(fmt.Sprint(pairs+at)), fmt.Sprint(at)))
				must(t, <-renamed)
				s.mount.stop()
				s.share.stop()
				w.startDaemon()
				w.undoes(before)
			})
		}
	}
}

func TestJournalKilledInAnApply(t *testing.T) {
	w := newWorld(t)
	w.sh(w.src, "mkdir many; cd many; seq 100 | split -l 1")
	before := portray(t, w.src)
	w.review("cd many; seq 101 250 | split -l 1").succeeds()
	apply := w.start("apply", "last")
	w.daemon.killAt(holds(w.at("many/xak"), "111\n"))
	apply.succeeds()
	w.startDaemon()
	w.undoes(before)
}

func TestJournalKilledInAnUnprivilegedUndo(t *testing.T) {
	needRoot(t)
	w := newBareWorld(t)
	must(t, os.Chown(w.src, usersDelegator, usersDelegator))
	executor := w.startExecutor()
	token := w.sh(w.home, "cat executor.token")
	usersBecome(w, usersDelegator)
	w.startDaemon()
	w.sh(w.src, "mkdir ro; cd ro; seq 100 | split -l 1; chmod 444 *; chmod 555 .")
	before := portray(t, w.src)
	w.delegate(executor.url, "chmod 755 ro; rm -f ro/*; chmod 555 ro", "--token", token).succeeds()
	undo := w.start("undo", "last")
	w.daemon.killAt(exists(w.at("ro/xak")))
	undo.wait()
	w.startDaemon()
	w.undoes(before)
}
