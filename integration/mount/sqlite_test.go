//go:build linux

package mount

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

func TestSQLiteFromThreeSides(t *testing.T) {
	harness.DetectRaces(t)
	harness.NeedPrograms(t, "sqlite3")
	rounds := testenv.Size(6, 40)
	for name, how := range map[string]harness.Sharing{"default": {}, "far": {RoundTrip: harness.Far}, "strict": harness.Strictly} {
		for _, journal := range []string{"delete", "wal"} {
			t.Run(name+"/"+journal, func(t *testing.T) {
				testenv.SoakUnless(t, name == "default" || name+"/"+journal == "strict/wal")
				w := harness.NewWorld(t)
				w.Sh(w.Src, "sqlite3 db 'pragma journal_mode="+journal+"; create table counter(n); insert into counter values(0)'")
				s, other := w.ShareAndMount(how), w.ShareAndMount(harness.Sharing{})
				// With a shared memory elsewhere, SQLite may refuse without waiting.
				count := fmt.Sprintf(`for i in $(seq %d); do
					until why=$(%s db 'update counter set n = n + 1' 2>&1); do case $why in *lock*) sleep 0.05;; *) echo "$why"; exit 1;; esac; done
				done`, rounds, patientSQLite)
				for _, writer := range []*harness.Process{w.Shell(w.Src, count), w.Shell(s.Mnt, count), w.Shell(other.Mnt, count)} {
					writer.Succeeds()
				}
				w.Prints(w.Src, patientSQLite+" db 'pragma integrity_check; select n from counter'", fmt.Sprintf("ok\n%d", 3*rounds))
			})
		}
	}
}

func TestTheSecondSideOfAWriteAheadLogIsRefused(t *testing.T) {
	harness.NeedPrograms(t, "sqlite3", "mkfifo")
	for name, taskFirst := range map[string]bool{"the owner": true, "the task": false} {
		t.Run(name, func(t *testing.T) {
			w := harness.NewWorld(t)
			gate, insert := w.Path("gate"), "'insert into t values(1)'"
			w.Sh(w.Src, "sqlite3 db 'pragma journal_mode=wal; create table t(n)'; mkfifo "+gate)
			s := w.ShareAndMount(harness.Sharing{})
			first, second := s.Src, s.Mnt
			if taskFirst {
				first, second = second, first
			}
			writer := s.Shell(first, fmt.Sprintf("sqlite3 db %s '.shell echo open >&2; cat %s' %[1]s", insert, gate))
			writer.Says("open")
			s.Shell(second, "sqlite3 db "+insert).Fails("lock")
			s.Sh(s.Src, "echo > "+gate)
			writer.Succeeds()
			s.Prints(second, patientSQLite+" db 'pragma integrity_check; select count(*) from t'", "ok\n2")
		})
	}
}

// SQLite's locks are on the database and its shared memory, but they also guard its journal and its log.
func TestSQLiteThatHasLostItsLockLeavesTheOwnersCommit(t *testing.T) {
	harness.NeedPrograms(t, "sqlite3", "mkfifo")
	const change = "update t set n = n || ' task'"
	for _, journal := range []string{"delete", "wal"} {
		for _, when := range []string{"during", "after"} {
			t.Run(journal+"/"+when+" the outage", func(t *testing.T) {
				w := harness.NewWorld(t)
				w.Sh(w.Dir, "mkfifo task owner")
				w.Sh(w.Src, `sqlite3 db "pragma journal_mode=`+journal+`; create table t(n); insert into t values('first')"`)
				s := w.ShareAndMount(harness.Sharing{})
				task := s.Shell(s.Mnt, fmt.Sprintf(`sqlite3 db 'pragma synchronous=off' 'begin exclusive' 'select * from t' '.shell echo open >&2; cat %s' "%s" commit '.shell echo done >&2; cat %[1]s'`, w.Path("task"), change))
				task.Says("open")
				s.Share.Kill()
				owner := s.Shell(s.Src, fmt.Sprintf(`%s db "update t set n = 'owner'" '.shell echo open >&2; cat %s'`, patientSQLite, w.Path("owner")))
				owner.Says("open")
				if when == "during" {
					s.Sh(s.Dir, "echo > task")
					// It commits at once, unless it needs something that is no longer cached. Then it waits for the link.
					for began := time.Now(); task.Stderr.Mentions("done")() != nil && time.Since(began) < harness.Promptly; {
						time.Sleep(10 * time.Millisecond)
					}
				}
				s.StartShare()
				s.Sh(s.Mnt, "mkdir synced || true")
				s.Sh(s.Dir, "echo > task")
				task.Wait()
				s.Mount.Signal(syscall.SIGTERM)
				if status := s.Mount.Wait(); status == 0 && task.Wait() == 0 {
					t.Errorf("the task's commit has failed without a word: %v", task)
				}
				s.Prints(s.Src, "sqlite3 db 'pragma integrity_check; select n from t'", "ok\nowner")
				s.Sh(s.Dir, "echo > owner")
				owner.Succeeds()
				s.Prints(s.Src, "sqlite3 db 'pragma integrity_check; select n from t'", "ok\nowner")
			})
		}
	}
}

func TestABusyOwnerDoesNotStarveAFarTask(t *testing.T) {
	harness.NeedPrograms(t, python)
	w := harness.NewWorld(t)
	harness.Put(t, w.Path("write.py"), `import os, sqlite3, sys, time
db, left = sqlite3.connect("db", timeout=600), int(sys.argv[1])
db.execute("pragma synchronous=off")
db.execute("create table if not exists t(n)")
print("begun", file=sys.stderr)
while left and not os.path.exists("stop"):
    with db:
        db.execute("insert into t values(1)")
    left -= 1
    time.sleep(0.02)`)
	owner := w.Shell(w.Src, python+" "+w.Path("write.py")+" -1")
	owner.Says("begun")
	s := w.ShareAndMount(harness.Sharing{RoundTrip: harness.Far})
	s.Sh(s.Mnt, python+" "+w.Path("write.py")+" 5; touch stop")
	owner.Succeeds()
}
