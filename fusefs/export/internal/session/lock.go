package session

import (
	"os"
	"syscall"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// maxLocked bounds the files, and maxHolders the descriptors of each, that a task's locks keep open.
const (
	maxLocked  = 1024
	maxHolders = 256
)

// locks has an open file for each holder of a lock. They last as long as the link.
type locks map[wire.ID]map[wire.Holder]*confine.File

func (l locks) free() {
	for _, holders := range l {
		for _, opened := range holders {
			_ = opened.Close()
		}
	}
	clear(l)
}

// lock never waits: a mount that wants to asks again.
func (s *Session) lock(id wire.ID, lock *wire.Lock) error {
	opened := s.locks[id][lock.Holder]
	if lock.Kind == wire.Unlocked {
		return s.unlock(id, lock, opened)
	}
	if opened != nil {
		return s.take(id, lock, opened)
	}
	if len(s.locks) >= maxLocked || len(s.locks[id]) >= maxHolders {
		return syscall.ENOLCK
	}
	opened, err := s.openForLock(id, lock)
	if err != nil {
		return err
	}
	if err := s.take(id, lock, opened); err != nil {
		_ = opened.Close()
		return err
	}
	if s.locks[id] == nil {
		s.locks[id] = map[wire.Holder]*confine.File{}
	}
	s.locks[id][lock.Holder] = opened
	return nil
}

// take follows the lock with all that the owner changed before it.
func (s *Session) take(id wire.ID, lock *wire.Lock, opened *confine.File) error {
	err := opened.Lock(lock)
	if err == nil {
		_ = s.refresh(id) // a locked file need not have a name any more
	}
	return err
}

func (s *Session) unlock(id wire.ID, lock *wire.Lock, opened *confine.File) error {
	if opened == nil {
		return nil
	}
	if !lock.ReleasesAll() {
		return opened.Lock(lock)
	}
	if delete(s.locks[id], lock.Holder); len(s.locks[id]) == 0 {
		delete(s.locks, id)
	}
	return opened.Close()
}

func (s *Session) conflict(id wire.ID, lock *wire.Lock) (*wire.Lock, error) {
	if opened := s.locks[id][lock.Holder]; opened != nil {
		return opened.Conflict(lock)
	}
	opened, err := s.openRead(id)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	if opened.Shared {
		return nil, nil
	}
	return opened.Conflict(lock)
}

// openForLock opens for writing where it may, which an fcntl lock needs to become a sole one.
func (s *Session) openForLock(id wire.ID, lock *wire.Lock) (*confine.File, error) {
	if !lock.Holder.Flock && !s.gate.ReadOnly {
		seen, err := s.find(id)
		if err != nil {
			return nil, err
		}
		defer seen.entry.Dir.Close()
		byName := func(entry confine.Entry) (*confine.File, error) { return entry.Open(os.O_RDWR) }
		if lock.Kind == wire.Sole {
			byName = s.gate.OpenWrite
		}
		if opened, err := openSeen(seen, byName, s.gate.ReopenWrite); err == nil || lock.Kind == wire.Sole {
			return opened, err
		}
	}
	opened, err := s.openRead(id)
	if err != nil || !opened.Shared {
		return opened, err
	}
	defer opened.Close()
	return opened.Reopen(os.O_RDWR) // which gives it content of its own
}
