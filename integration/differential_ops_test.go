//go:build linux

package integration

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// A player performs random operations in one directory. Two that start from the same seed do the same.
type player struct {
	root   string
	random *rand.Rand
	seed   uint64
	files  [4]int // open descriptors, or -1
}

func newPlayer(root string, seed uint64) *player {
	return &player{root: root, seed: seed, random: rand.New(rand.NewPCG(seed, 1)), files: [4]int{-1, -1, -1, -1}}
}

func (p *player) close() {
	for _, fd := range p.files {
		if fd >= 0 {
			_ = unix.Close(fd)
		}
	}
}

func pick[T any](p *player, choices ...T) T { return choices[p.random.IntN(len(choices))] }

// name draws from so few that operations keep meeting.
func (p *player) name() string {
	return pick(p, "a", "a", "b", "b", "c", "d", "e", "d/a", "d/a", "d/b", "d/e", "e/a", "d/e/a")
}

func (p *player) path(name string) string { return filepath.Join(p.root, name) }

// size favours the edges of pages and of the mount's blocks.
func (p *player) size() int {
	return max(0, pick(p, 0, 0, 10, 100, 4096, 5000, 128<<10, 128<<10, 300<<10, 700<<10)+p.random.IntN(5)-2)
}

func (p *player) data() []byte {
	data := make([]byte, max(1, pick(p, p.random.IntN(50), p.random.IntN(50), p.size())))
	_, _ = rand.NewChaCha8([32]byte{byte(p.random.Uint32()), byte(p.random.Uint32())}).Read(data)
	return data
}

func (p *player) slot() *int { return &p.files[p.random.IntN(len(p.files))] }

// furnish makes the files that a sequence starts with.
func (p *player) furnish() error {
	err := os.MkdirAll(p.path("d/e"), 0o755)
	for _, name := range []string{"a", "b", "d/a"} {
		if err == nil {
			err = os.WriteFile(p.path(name), slices.Repeat(p.data(), pick(p, 1, 1, 1, 4)), 0o644)
		}
	}
	return err
}

func describeStat(st *unix.Stat_t, err error) string {
	if err != nil || st.Mode&unix.S_IFMT == unix.S_IFDIR { // directories' sizes are each filesystem's own
		return fmt.Sprintf("%v %o", err, st.Mode)
	}
	return fmt.Sprintf("%o, %d bytes, %d links", st.Mode, st.Size, st.Nlink)
}

// A move does one operation, and returns what it was and all that it gave.
type move func(p *player) string

func onName(what string, do func(p *player, path string) string) move {
	return func(p *player) string {
		name := p.name()
		return fmt.Sprintf("%s %s: %s", what, name, do(p, p.path(name)))
	}
}

func onNames(what string, do func(from, to string) error) move {
	return func(p *player) string {
		from, to := p.name(), p.name()
		return fmt.Sprintf("%s %s %s: %v", what, from, to, do(p.path(from), p.path(to)))
	}
}

func onFile(what string, do func(p *player, fd int) string) move {
	return func(p *player) string {
		slot := p.random.IntN(len(p.files))
		if p.files[slot] < 0 {
			return reopen(p)
		}
		return fmt.Sprintf("%s #%d: %s", what, slot, do(p, p.files[slot]))
	}
}

func rename(flags uint) func(from, to string) error {
	return func(from, to string) error { return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, flags) }
}

var reopen = onName("open", func(p *player, path string) string {
	slot, flags := p.slot(), pick(p, 0, 0, unix.O_APPEND, unix.O_TRUNC, unix.O_CREAT, unix.O_CREAT|unix.O_EXCL, unix.O_CREAT|unix.O_TRUNC, unix.O_CREAT|unix.O_APPEND)
	if *slot >= 0 {
		_ = unix.Close(*slot)
	}
	var err error
	*slot, err = unix.Open(path, flags|unix.O_RDWR|unix.O_CLOEXEC, 0o644)
	return fmt.Sprintf("#%d flags %x %v", slices.Index(p.files[:], *slot), flags, err)
})

var write = onFile("write", func(p *player, fd int) string {
	data, offset := p.data(), p.size()
	n, err := unix.Pwrite(fd, data, int64(offset))
	return fmt.Sprint(len(data), " at ", offset, " gives ", n, err)
})

var read = onFile("read", func(p *player, fd int) string {
	data, offset := make([]byte, p.size()), p.size()
	n, err := unix.Pread(fd, data, int64(offset))
	return fmt.Sprintf("%d at %d gives %d %.6x %v", len(data), offset, n, sha256.Sum256(data), err)
})

// mapAndWrite has the kernel touch the mapping. A goroutine in a page fault cannot
// be stopped for a collection, which would then stop the link that the fault waits for.
var mapAndWrite = onFile("mmap", func(p *player, fd int) string {
	var st unix.Stat_t
	data, offset := p.data(), p.size()
	_ = unix.Fstat(fd, &st)
	mapped, err := unix.Mmap(fd, 0, int(st.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return err.Error()
	}
	scratch, _ := unix.MemfdCreate("scratch", unix.MFD_CLOEXEC)
	offset %= len(mapped)
	content := make([]byte, len(mapped))
	failure := func(_ int, err error) error { return err }
	err = errors.Join(
		failure(unix.Pwrite(scratch, data, 0)), failure(unix.Pread(scratch, mapped[offset:], 0)),
		failure(unix.Pwrite(scratch, mapped, 0)), failure(unix.Pread(scratch, content, 0)),
		unix.Munmap(mapped), unix.Close(scratch))
	return fmt.Sprintf("%d at %d gives %.6x %v", len(data), offset, sha256.Sum256(content), err)
})

// sftpMoves are those that SFTP can say.
var sftpMoves = []move{
	reopen, reopen, write, write, write, read, read,
	onFile("ftruncate", func(p *player, fd int) string {
		size := p.size()
		return fmt.Sprint(size, unix.Ftruncate(fd, int64(size)))
	}),
	onFile("drop pages", func(_ *player, fd int) string { return fmt.Sprint(unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED)) }),
	onFile("fstat", func(_ *player, fd int) string {
		var st unix.Stat_t
		return describeStat(&st, unix.Fstat(fd, &st))
	}),
	onName("lstat", func(_ *player, path string) string {
		var st unix.Stat_t
		return describeStat(&st, unix.Lstat(path, &st))
	}),
	onName("list", func(_ *player, path string) string {
		entries, err := os.ReadDir(path)
		return fmt.Sprint(entries, err != nil)
	}),
	onName("truncate", func(p *player, path string) string {
		size := p.size()
		return fmt.Sprint(size, unix.Truncate(path, int64(size)))
	}),
	onName("chmod", func(p *player, path string) string {
		return fmt.Sprint(unix.Chmod(path, pick[uint32](p, 0o700, 0o755, 0o777)))
	}),
	onName("mkdir", func(_ *player, path string) string { return fmt.Sprint(unix.Mkdir(path, 0o755)) }),
	onName("rmdir", func(_ *player, path string) string { return fmt.Sprint(unix.Rmdir(path)) }),
	onName("unlink", func(_ *player, path string) string { return fmt.Sprint(unix.Unlink(path)) }),
	onName("symlink", func(p *player, path string) string {
		return fmt.Sprint(unix.Symlink(pick(p, "a", "e", "nowhere"), path))
	}),
	onNames("rename", rename(0)), onNames("rename", rename(0)),
	onNames("rename noreplace", rename(unix.RENAME_NOREPLACE)),
}

// plainMoves are those whose every effect a watcher hears of.
var plainMoves = append([]move{
	onNames("link", unix.Link), onNames("exchange", rename(unix.RENAME_EXCHANGE)),
	onFile("fallocate", func(p *player, fd int) string {
		mode, offset, size := pick[uint32](p, 0, unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE), p.size(), p.size()
		return fmt.Sprint(mode, offset, size, unix.Fallocate(fd, mode, int64(offset), int64(size)))
	}),
}, sftpMoves...)

var allMoves = append([]move{mapAndWrite, mapAndWrite}, plainMoves...)

func (p *player) play(moves []move) string { return pick(p, moves...)(p) }
