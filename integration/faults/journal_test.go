//go:build linux

package faults

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/player"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

// The mount sends the operation that a kill left in doubt again, which must not count twice.
func TestJournalKilledAmongRenames(t *testing.T) {
	const pairs = 40
	for name, flags := range map[string]uint{"rename": 0, "exchange": unix.RENAME_EXCHANGE} {
		for _, at := range testenv.Size([]int{10}, []int{5, 10, 15}) {
			t.Run(fmt.Sprint(name, at), func(t *testing.T) {
				w := harness.NewWorld(t)
				for i := range 2 * pairs {
					harness.Put(t, w.At(fmt.Sprint(i)), fmt.Sprint(i))
				}
				before := harness.Portray(t, w.Src)
				s := w.ShareAndMount(harness.Sharing{Unproxied: true})
				renamed := make(chan error, 1)
				go func() {
					var err error
					for i := range pairs {
						err = errors.Join(err, player.Rename(flags)(s.In(fmt.Sprint(i)), s.In(fmt.Sprint(pairs+i))))
					}
					renamed <- err
				}()
				w.Daemon.KillAt(harness.Holds(w.At(fmt.Sprint(pairs+at)), fmt.Sprint(at)))
				harness.Must(t, <-renamed)
				s.Mount.Stop()
				s.Share.Stop()
				w.StartDaemon()
				w.Undoes(before)
			})
		}
	}
}

func TestJournalKilledInAnApply(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "mkdir many; cd many; seq 100 | split -l 1")
	before := harness.Portray(t, w.Src)
	w.Review("cd many; seq 101 250 | split -l 1").Succeeds()
	apply := w.Start("apply", "last")
	w.Daemon.KillAt(harness.Holds(w.At("many/xak"), "111\n"))
	apply.Succeeds()
	w.StartDaemon()
	w.Undoes(before)
}

func TestJournalKilledInAnUnprivilegedUndo(t *testing.T) {
	harness.NeedRoot(t)
	w := harness.NewBareWorld(t)
	harness.Must(t, os.Chown(w.Src, harness.Owner, harness.Owner))
	executor := w.StartExecutor()
	token := w.Sh(w.Home, "cat executor.token")
	w.Become(harness.Owner)
	w.StartDaemon()
	w.Sh(w.Src, "mkdir ro; cd ro; seq 100 | split -l 1; chmod 444 *; chmod 555 .")
	before := harness.Portray(t, w.Src)
	w.Delegate(executor.URL, "chmod 755 ro; rm -f ro/*; chmod 555 ro", "--token", token).Succeeds()
	undo := w.Start("undo", "last")
	w.Daemon.KillAt(harness.Exists(w.At("ro/xak")))
	undo.Wait()
	w.StartDaemon()
	w.Undoes(before)
}
