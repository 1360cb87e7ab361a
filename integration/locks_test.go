//go:build linux

package integration

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

var strictly = sharing{mountFlags: []string{"--strict"}}

// openFile opens for reading and writing until the test ends.
func openFile(t *testing.T, path string) *os.File {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

// lockers each try for a sole lock that belongs to the open file.
var lockers = map[string]func(*os.File) error{
	"flock": func(f *os.File) error { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) },
	"fcntl": func(f *os.File) error { return lockRange(f, unix.F_WRLCK, 0, 0) },
}

func lockRange(f *os.File, kind int16, start, length int64) error {
	return unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: start, Len: length})
}

func wantErrno(t *testing.T, err error, want syscall.Errno) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestStrictLocksExcludeBothWays(t *testing.T) {
	s := newWorld(t).shareAndMount(strictly)
	for name, lock := range lockers {
		task, owner, second := openFile(t, s.in(name)), openFile(t, s.at(name)), openFile(t, s.in(name))
		must(t, lock(task))
		wantErrno(t, lock(owner), syscall.EAGAIN)
		wantErrno(t, lock(second), syscall.EAGAIN)
		must(t, task.Close())
		eventually(t, func() error { return lock(owner) })
		wantErrno(t, lock(second), syscall.EAGAIN)
		must(t, owner.Close())
		eventually(t, func() error { return lock(second) })
	}
}

func TestStrictLockRanges(t *testing.T) {
	s := newWorld(t).shareAndMount(strictly)
	task, owner := openFile(t, s.in("file")), openFile(t, s.at("file"))
	must(t, lockRange(task, unix.F_RDLCK, 0, 30))
	must(t, lockRange(task, unix.F_UNLCK, 10, 10))
	must(t, lockRange(owner, unix.F_RDLCK, 0, 5))
	must(t, lockRange(owner, unix.F_WRLCK, 10, 10))
	wantErrno(t, lockRange(owner, unix.F_WRLCK, 20, 1), syscall.EAGAIN)
	wantErrno(t, lockRange(task, unix.F_WRLCK, 0, 10), syscall.EAGAIN)
	query := unix.Flock_t{Type: unix.F_RDLCK}
	must(t, unix.FcntlFlock(task.Fd(), unix.F_OFD_GETLK, &query))
	if query.Type != unix.F_WRLCK || query.Start != 10 || query.Len != 10 {
		t.Errorf("the conflict is given as %+v", query)
	}
}

func TestStrictLockCanBeAwaitedAndTimedOut(t *testing.T) {
	needPrograms(t, "flock")
	s := newWorld(t).shareAndMount(strictly)
	owner := openFile(t, s.at("file"))
	must(t, lockers["flock"](owner))
	patient := s.shell(s.mnt, "flock file cat file")
	if status := s.shell(s.mnt, "flock -w 0.3 -E 9 file true").wait(); status != 9 {
		t.Errorf("the timeout gave status %d", status)
	}
	_, err := owner.WriteString("written under the lock")
	must(t, errors.Join(err, owner.Close()))
	if got := patient.succeeds(); got != "written under the lock" {
		t.Errorf("read %q", got)
	}
}

func TestStrictLocksEndWithTheLinkOrTheLease(t *testing.T) {
	s := newWorld(t).shareAndMount(strictly)
	for name, lock := range lockers {
		task, owner := openFile(t, s.in(name)), openFile(t, s.at(name))
		must(t, lock(task))
		s.link.Cut()
		eventually(t, func() error { return lock(owner) })
		// The task believes that it has the lock, and must not write over the owner.
		_, err := task.WriteString("unguarded")
		wantErrno(t, err, syscall.EIO)
		must(t, task.Close())
		must(t, holds(s.at(name), "")())
		eventually(t, func() error { return os.WriteFile(s.in(name), []byte("again"), 0) })
	}
	must(t, lockers["flock"](openFile(t, s.in("last"))))
	s.share.stop()
	must(t, lockers["flock"](openFile(t, s.at("last"))))
}

func TestStrictSQLiteFromBothSides(t *testing.T) {
	needPrograms(t, "sqlite3")
	const rounds = 15
	s := newWorld(t).shareAndMount(strictly)
	s.sh(s.src, "sqlite3 db 'create table counter(n); insert into counter values(0)'")
	var both sync.WaitGroup
	for _, dir := range []string{s.src, s.mnt} {
		writer := s.shell(dir, fmt.Sprintf("for i in $(seq %d); do %s db 'update counter set n = n + 1'; done", rounds, patientSQLite))
		both.Go(func() { <-writer.exited })
		defer writer.succeeds()
	}
	both.Wait()
	if got := s.sh(s.mnt, "sqlite3 db 'pragma integrity_check; select n from counter'"); got != fmt.Sprintf("ok\n%d", 2*rounds) {
		t.Errorf("the database gives %q", got)
	}
}

func TestStrictRunAndDelegate(t *testing.T) {
	needPrograms(t, "flock")
	w := newWorld(t)
	script := fmt.Sprintf(`echo now > file; test "$(cat %[1]s)" = now; exec 9< file; flock 9; ! flock -n %[1]s true`, w.at("file"))
	w.start("run", "--strict", "--no-sandbox", w.src, "--", "sh", "-ec", script).succeeds()
	w.delegate(w.startExecutor("--no-sandbox").url, script, "--strict").succeeds()
}
