//go:build linux

package mount

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

// lockers each try for a sole lock that belongs to the open file.
var lockers = map[string]func(*os.File) error{
	"flock": func(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) },
	"fcntl": func(f *os.File) error { return lockRange(f, unix.F_WRLCK, 0, 0) },
}

func lockRange(f *os.File, kind int16, start, length int64) error {
	return unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: start, Len: length})
}

func TestStrictLocksExcludeBothWays(t *testing.T) {
	harness.DetectRaces(t)
	s := harness.NewWorld(t).ShareAndMount(harness.Strictly)
	for name, lock := range lockers {
		task, owner, second := harness.OpenFile(t, s.In(name)), harness.OpenFile(t, s.At(name)), harness.OpenFile(t, s.In(name))
		harness.Must(t, lock(task))
		harness.WantErrno(t, lock(owner), syscall.EAGAIN)
		harness.WantErrno(t, lock(second), syscall.EAGAIN)
		harness.Must(t, task.Close())
		harness.Eventually(t, func() error { return lock(owner) })
		harness.WantErrno(t, lock(second), syscall.EAGAIN)
		harness.Must(t, owner.Close())
		harness.Eventually(t, func() error { return lock(second) })
	}
}

func TestStrictLockRanges(t *testing.T) {
	harness.DetectRaces(t)
	s := harness.NewWorld(t).ShareAndMount(harness.Strictly)
	task, owner := harness.OpenFile(t, s.In("file")), harness.OpenFile(t, s.At("file"))
	harness.Must(t, lockRange(task, unix.F_RDLCK, 0, 30))
	harness.Must(t, lockRange(task, unix.F_UNLCK, 10, 10))
	harness.Must(t, lockRange(owner, unix.F_RDLCK, 0, 5))
	harness.Must(t, lockRange(owner, unix.F_WRLCK, 10, 10))
	harness.WantErrno(t, lockRange(owner, unix.F_WRLCK, 20, 1), syscall.EAGAIN)
	harness.WantErrno(t, lockRange(task, unix.F_WRLCK, 0, 10), syscall.EAGAIN)
	query := unix.Flock_t{Type: unix.F_RDLCK}
	harness.Must(t, unix.FcntlFlock(task.Fd(), unix.F_OFD_GETLK, &query))
	if query.Type != unix.F_WRLCK || query.Start != 10 || query.Len != 10 {
		t.Errorf("the conflict is given as %+v", query)
	}
}

func TestStrictLockCanBeAwaitedAndTimedOut(t *testing.T) {
	harness.DetectRaces(t)
	harness.NeedPrograms(t, "flock")
	s := harness.NewWorld(t).ShareAndMount(harness.Strictly)
	owner := harness.OpenFile(t, s.At("file"))
	harness.Must(t, lockers["flock"](owner))
	patient := s.Shell(s.Mnt, "flock file cat file")
	if status := s.Shell(s.Mnt, "flock -w 0.3 -E 9 file true").Wait(); status != 9 {
		t.Errorf("the timeout gave status %d", status)
	}
	_, err := owner.WriteString("written under the lock")
	harness.Must(t, errors.Join(err, owner.Close()))
	if got := patient.Succeeds(); got != "written under the lock" {
		t.Errorf("read %q", got)
	}
}

func TestStrictLocksEndWithTheLinkOrTheLease(t *testing.T) {
	harness.DetectRaces(t)
	s := harness.NewWorld(t).ShareAndMount(harness.Strictly)
	for name, lock := range lockers {
		task, owner := harness.OpenFile(t, s.In(name)), harness.OpenFile(t, s.At(name))
		harness.Must(t, lock(task))
		s.Link.Cut()
		harness.Eventually(t, func() error { return lock(owner) })
		// The task believes that it has the lock, and must not write over the owner.
		_, err := task.WriteString("unguarded")
		harness.WantErrno(t, err, syscall.EIO)
		harness.Must(t, task.Close())
		harness.Must(t, harness.Holds(s.At(name), "")())
		harness.Eventually(t, func() error { return os.WriteFile(s.In(name), []byte("again"), 0) })
	}
	harness.Must(t, lockers["flock"](harness.OpenFile(t, s.In("last"))))
	s.Share.Stop()
	harness.Must(t, lockers["flock"](harness.OpenFile(t, s.At("last"))))
}

func TestStrictSQLiteFromBothSides(t *testing.T) {
	harness.DetectRaces(t)
	harness.NeedPrograms(t, "sqlite3")
	rounds := testenv.Size(6, 15)
	s := harness.NewWorld(t).ShareAndMount(harness.Strictly)
	s.Sh(s.Src, "sqlite3 db 'create table counter(n); insert into counter values(0)'")
	var both sync.WaitGroup
	for _, dir := range []string{s.Src, s.Mnt} {
		writer := s.Shell(dir, fmt.Sprintf("for i in $(seq %d); do %s db 'update counter set n = n + 1'; done", rounds, patientSQLite))
		both.Go(func() { <-writer.Exited })
		defer writer.Succeeds()
	}
	both.Wait()
	if got := s.Sh(s.Mnt, "sqlite3 db 'pragma integrity_check; select n from counter'"); got != fmt.Sprintf("ok\n%d", 2*rounds) {
		t.Errorf("the database gives %q", got)
	}
}

func TestStrictRunAndDelegate(t *testing.T) {
	harness.DetectRaces(t)
	harness.NeedPrograms(t, "flock")
	w := harness.NewWorld(t)
	script := fmt.Sprintf(`echo now > file; test "$(cat %[1]s)" = now; exec 9< file; flock 9; ! flock -n %[1]s true`, w.At("file"))
	w.Start("run", "--strict", "--no-sandbox", w.Src, "--", "sh", "-ec", script).Succeeds()
	w.Delegate(w.StartExecutor("--no-sandbox").URL, script, "--strict").Succeeds()
}
