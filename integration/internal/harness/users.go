//go:build linux

package harness

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

// These users have no privileges. Only Nobody can mount, since fusermount3 serves only a user who has an account.
const (
	Owner  = 4101
	Nobody = 65534
)

// Become has later processes run as that user, with a home of its own.
func (w *World) Become(id uint32) {
	w.User, w.Home = &syscall.Credential{Uid: id, Gid: id}, w.Mkdir(fmt.Sprint("home", id))
	Must(w.T, os.Chown(w.Home, int(id), int(id)))
	Must(w.T, os.Chmod(w.Home, 0o700))
}

// NewWorldOfNobody is like NewWorld, but Nobody owns the source and runs every process.
func NewWorldOfNobody(t *testing.T, daemonFlags ...string) *World {
	t.Helper()
	NeedUserMounts(t)
	w := NewBareWorld(t)
	Must(t, os.Chown(w.Src, Nobody, Nobody))
	w.Become(Nobody)
	w.StartDaemon(daemonFlags...)
	return w
}
