package replay

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/replica"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// These calls are made outside the task's sandbox, in a tree that the task controls. So each
// names one entry of a directory that was reached without following a symlink or leaving the mount.

// perform gives up on a call that fails. The names have changed again by then, and another event follows.
func (p *play) perform() {
	root, err := unix.Open(p.device.Mountpoint(), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(root)
	if unix.Fstatfs(root, new(unix.Statfs_t)) != nil || !p.heard.Load() {
		return // something else is at the mountpoint now
	}
	e := &p.event
	if e.At.Name == "" {
		_ = touch(root)
		return
	}
	_ = p.reach(root, &e.At, func(dir int) error {
		defer p.endWatches(dir)
		switch e.Kind {
		case replica.Created:
			return p.create(dir)
		case replica.Replaced:
			return p.replace(dir)
		case replica.Moved:
			return p.move(root, dir)
		case replica.Removed:
			return p.remove(dir, &e.At)
		case replica.Written:
			return within(dir, e.At.Name, write)
		default:
			return within(dir, e.At.Name, touch)
		}
	})
}

// within calls use with a descriptor for what has a name, even if that is a symlink.
func within(dir int, name string, use func(fd int) error) error {
	fd, err := unix.Openat2(dir, name, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_XDEV | unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

// reach calls use with a spot's directory. That may have been moved or removed since the event was taken, and no later event would make up for this one.
func (p *play) reach(root int, spot *replica.Spot, use func(dir int) error) error {
	const tries = 4
	for way, try := spot.Way, 1; ; try++ {
		entered := false
		err := p.enter(root, way, func(dir int) error {
			entered = true
			return use(dir)
		})
		if entered || try == tries {
			return err
		}
		now := p.replica.WayNow(spot.Dir)
		if len(now) == 0 || slices.Equal(now, way) {
			return err
		}
		way = now
	}
}

// enter calls use with the directory at the end of the way.
func (p *play) enter(dir int, way []replica.Step, use func(dir int) error) error {
	if len(way) == 0 {
		return use(dir)
	}
	onward := func(fd int) error { return p.enter(fd, way[1:], use) }
	if way[0].Name != "" {
		return within(dir, way[0].Name, onward)
	}
	return p.byAlias(dir, &pretence{name: aliasOf(way[0].Handle), file: way[0].Handle, dummy: wire.Directory}, onward)
}

// byAlias is within for a file that has no name. The second lookup finds nothing, so the kernel drops the alias.
func (p *play) byAlias(dir int, told *pretence, use func(fd int) error) error {
	defer func() { _ = within(dir, told.name, nothing) }()
	return p.pretend(func() error { return within(dir, told.name, use) }, told)
}

func nothing(int) error { return nil }

// endWatches raises IN_DELETE_SELF, by having the kernel find that a file has no links and then let go of it.
func (p *play) endWatches(dir int) {
	for _, file := range p.event.Lost {
		_ = p.byAlias(dir, &pretence{name: aliasOf(file), file: file}, nothing)
	}
}

// free shows a spot's name as free.
func free(spot *replica.Spot) *pretence {
	return &pretence{dir: spot.Dir, name: spot.Name, holder: spot.Handle}
}

// taken shows it with a dummy. The kernel would take a real directory for dead once it was removed.
func (p *play) taken(spot *replica.Spot) *pretence {
	told := free(spot)
	if told.dummy = wire.Regular; p.event.Mode.IsDir() {
		told.dummy = wire.Directory
	}
	return told
}

func (p *play) create(dir int) error {
	at := &p.event.At
	err := p.pretend(func() error {
		if p.event.Mode.IsDir() {
			return unix.Mkdirat(dir, at.Name, 0o700)
		}
		return unix.Mknodat(dir, at.Name, unix.S_IFREG, 0)
	}, free(at))
	switch {
	case p.event.Mode.Type() == wire.Regular:
		return within(dir, at.Name, write)
	case err != nil:
		return within(dir, at.Name, touch)
	}
	return nil
}

// replace is how editors save: a file arrives from a directory that nobody watches.
func (p *play) replace(dir int) error {
	at := &p.event.At
	elsewhere := &pretence{name: aliasOf(0), dummy: wire.Directory}
	from := p.taken(&replica.Spot{Dir: anyDir, Step: replica.Step{Name: aliasOf(1)}})
	err := p.byAlias(dir, elsewhere, func(fromDir int) error {
		return p.pretend(func() error { return unix.Renameat(fromDir, from.name, dir, at.Name) }, from, free(at))
	})
	if err != nil {
		return p.create(dir)
	}
	return nil
}

func (p *play) move(root, dir int) error {
	e := &p.event
	from := p.taken(&e.From)
	if !e.Mode.IsDir() {
		from.file = e.At.Handle // for IN_MOVE_SELF
	}
	rename := func(fromDir int) error {
		err := p.pretend(func() error { return unix.Renameat(fromDir, e.From.Name, dir, e.At.Name) }, from, free(&e.At))
		if err != nil {
			_ = p.remove(fromDir, &e.From)
		}
		return err
	}
	if p.reach(root, &e.From, rename) != nil {
		_ = p.create(dir)
	}
	return within(dir, e.At.Name, nothing) // those who are in a directory get their path back
}

func (p *play) remove(dir int, spot *replica.Spot) error {
	flags := 0
	if p.event.Mode.IsDir() {
		flags = unix.AT_REMOVEDIR
	}
	return p.pretend(func() error { return unix.Unlinkat(dir, spot.Name, flags) }, p.taken(spot))
}

// touch raises IN_ATTRIB.
func touch(fd int) error { return setTimes(fd, unix.UTIME_NOW) }

func setTimes(fd int, atime int64) error {
	return unix.UtimesNanoAt(fd, "", []unix.Timespec{{Nsec: atime}, {Nsec: unix.UTIME_NOW}}, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW)
}

// write raises IN_MODIFY, as setting the mtime alone does, and IN_CLOSE_WRITE.
func write(fd int) error {
	if err := setTimes(fd, unix.UTIME_OMIT); err != nil {
		return err
	}
	// This leads to the very inode, and the kernel refuses it if that is a symlink.
	opened, err := unix.Open("/proc/thread-self/fd/"+strconv.Itoa(fd), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return unix.Close(opened)
}
