package fork

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// A freezing brings a base up to date with its source.
type freezing struct {
	root *confine.Root
	base string
	rows []row
	dirs []*scanned // that each row is in
	next uint32     // the next free number for content
	// fresh holds the rows whose content is to be copied, and twins the further names of those.
	fresh []int
	twins map[int]int
}

// Freeze makes a fork of source. It copies what has changed since the project's
// last fork, and tells progress of the share that is done, from several goroutines.
func Freeze(ctx context.Context, source Source, dirs Dirs, progress func(share float64)) error {
	lock, err := lockBase(ctx, dirs.Base)
	if err != nil {
		return err
	}
	defer lock.Close()
	f := &freezing{root: source.Root, base: dirs.Base, next: 1, twins: map[int]int{}}
	latestPath := filepath.Join(dirs.Base, latestName)
	latest, err := openList(latestPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer latest.close()
	known := make(chan map[wire.ID]uint32, 1)
	go func() { known <- reusable(latest) }()
	f.rows, f.dirs, err = scan(ctx, source)
	byKey := <-known
	if err != nil {
		return err
	}
	f.number(latest, byKey)
	if err := f.copyFresh(ctx, progress); err != nil {
		return err
	}
	if encoded := encodeList(f.rows, f.next); bytes.Equal(encoded, latest) {
		err = os.Chtimes(latestPath, time.Time{}, time.Now())
	} else {
		err = cmp.Or(markWaste(dirs.Base), renameio.WriteFile(latestPath, encoded, 0o600, renameio.WithTempDir(dirs.Base)))
	}
	if err != nil {
		return err
	}
	return begin(latestPath, dirs)
}

// Beside makes a fork with the base of another, and an empty layer. That other must not be removed meanwhile.
func Beside(ctx context.Context, other, dirs Dirs) error {
	lock, err := lockBase(ctx, dirs.Base)
	if err != nil {
		return err
	}
	defer lock.Close()
	return begin(other.listPath(), dirs)
}

func begin(list string, dirs Dirs) error {
	if err := cmp.Or(os.Link(list, dirs.listPath()), os.MkdirAll(filepath.Join(dirs.Layer, contentDir), 0o700)); err != nil {
		return err
	}
	return syncAll(dirs.Base, filepath.Dir(dirs.Base))
}

// reusable returns the rows of a list, which may be nil, whose content another can share.
func reusable(l list) map[wire.ID]uint32 {
	if l == nil {
		return nil
	}
	byKey := make(map[wire.ID]uint32, l.rows())
	for i := range l.rows() {
		if r := l.row(i); r.regular() && r.flags == 0 {
			byKey[r.Key] = i
		}
	}
	return byKey
}

// number gives each regular file the number of its content: the old one if it is unchanged.
func (f *freezing) number(latest list, known map[wire.ID]uint32) {
	if latest != nil {
		f.next = latest.nextContent()
	}
	first := map[wire.ID]int{}
	for i := range f.rows {
		r := &f.rows[i]
		if !r.regular() {
			continue
		}
		if at, found := known[r.Key]; found {
			if was := latest.row(at); was.Size == r.Size && was.Mtime == r.Mtime && was.Ctime == r.Ctime {
				r.ref = was.ref
				continue
			}
		}
		if twin, found := first[r.Key]; found {
			f.twins[i] = twin
			continue
		}
		if r.Nlink > 1 {
			first[r.Key] = i
		}
		r.ref, f.next, f.fresh = f.next, f.next+1, append(f.fresh, i)
	}
}

func (f *freezing) copyFresh(ctx context.Context, progress func(float64)) error {
	if len(f.fresh) == 0 {
		return nil
	}
	var total int64
	var done atomic.Int64
	written := []string{f.base, filepath.Join(f.base, contentDir)}
	for _, i := range f.fresh {
		total += 1 + f.rows[i].Size
	}
	for number := f.rows[f.fresh[0]].ref / filesPerShard * filesPerShard; number < f.next; number += filesPerShard {
		shard := filepath.Dir(contentPath(f.base, number))
		if err := os.MkdirAll(shard, 0o700); err != nil {
			return err
		}
		written = append(written, shard)
	}
	if err := markWaste(f.base); err != nil {
		return err
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(min(8, runtime.NumCPU()))
	// Workers that wrote in one directory would wait for each other.
	for batch := range slices.Chunk(f.fresh, filesPerShard) {
		workers.Go(func() error {
			for _, i := range batch {
				size := 1 + f.rows[i].Size
				if err := f.copy(ctx, i); err != nil {
					return err
				}
				progress(float64(done.Add(size)) / float64(total))
			}
			return nil
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	for i, twin := range f.twins {
		name := f.rows[i].name
		f.rows[i] = f.rows[twin]
		f.rows[i].name = name
	}
	for _, i := range f.fresh[:min(len(f.fresh), syncSingly)] {
		if f.rows[i].flags&unfrozen == 0 {
			written = append(written, contentPath(f.base, f.rows[i].ref))
		}
	}
	return syncAll(written...)
}

// copy tries a few times to copy a file that the owner is writing to, and then takes what it got.
func (f *freezing) copy(ctx context.Context, i int) error {
	const tries = 3
	r := &f.rows[i]
	rel := path.Join(f.dirs[i].path, r.name)
	from, err := f.root.OpenRead(rel)
	if outOfReach(err) || errors.Is(err, syscall.EISDIR) {
		*r = row{name: r.name, flags: unfrozen}
		return nil
	} else if err != nil {
		return &fs.PathError{Op: "open", Path: rel, Err: err}
	}
	defer from.Close()
	for try, st := 1, from.Opened; ; try++ {
		began := wire.Now()
		from.WatchMappings()
		if err := copyContent(ctx, from.Content, attributesOf(st), contentPath(f.base, r.ref)); err != nil {
			return &fs.PathError{Op: "copy", Path: rel, Err: err}
		}
		after, err := from.Stat()
		if err == nil && after.Stamp != st.Stamp && try < tries {
			st = after
			continue
		}
		if r.attributes = attributesOf(st); after.Stamp != st.Stamp || began-st.Ctime < clockTick(st.Ctime) {
			r.flags = recent
		}
		return err
	}
}

// clockTick returns how long a filesystem that gave this time may go on giving the same.
func clockTick(t wire.Time) wire.Time {
	if t%wire.Time(10*time.Millisecond) == 0 {
		return wire.Time(2 * time.Second)
	}
	return wire.Time(20 * time.Millisecond)
}
