package local

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/awcp-mount/awcp-mount/daemon/taskdir"
	"github.com/awcp-mount/awcp-mount/fusefs"
)

// A place is a folder that holds one mountpoint, and the task's own files. It is
// locked while in use, so that one whose process was killed can be told without touching its mount.
type place struct {
	lock       *os.File
	mountpoint string
}

// claimPlace makes parent/id/name, and clears away the abandoned places beside it.
func claimPlace(parent, id, name string) (*place, error) {
	others, _ := os.ReadDir(parent)
	for _, other := range others {
		if p, err := lockPlace(filepath.Join(parent, other.Name()), name, syscall.LOCK_NB); err == nil {
			_ = fusefs.ClearStale(p.mountpoint)
			p.release()
		}
	}
	if err := os.MkdirAll(filepath.Join(parent, id), 0o700); err != nil {
		return nil, err
	}
	p, err := lockPlace(filepath.Join(parent, id), name, 0)
	if err != nil {
		return nil, err
	}
	return p, os.Mkdir(p.mountpoint, 0o700)
}

func lockPlace(dir, name string, flags int) (*place, error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|flags); err != nil {
		_ = lock.Close()
		return nil, err
	}
	return &place{lock, filepath.Join(dir, name)}, nil
}

func (p *place) root() string { return p.lock.Name() }

// release leaves a place whose mountpoint is in use or has files. One without
// its mountpoint may be being made, so the mountpoint outlasts the slow part.
func (p *place) release() {
	_ = taskdir.Remove(taskdir.Own(p.root()))
	if syscall.Rmdir(p.mountpoint) == nil {
		_ = taskdir.Remove(p.root())
	}
	_ = p.lock.Close()
}
