package plain

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/pkg/sftp"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// SFTP gives whole seconds, so a file that changed within settling could change again unseen.
const settling = 3 * time.Second

// A file is what the mount has been told of one file.
type file struct {
	wire.Attr
	unsettled bool
	places    []place
	entries   map[string]*file
	pinned    *sftp.File // unlinked by the task, and perhaps still open there
	pinnedBy  *sftp.Client
}

type place struct {
	dir  *file
	name string
}

type shadow struct {
	top      *file
	files    map[wire.ID]*file
	count    uint64
	ownerUID uint32
}

func newShadow() shadow {
	top := &file{Attr: wire.Attr{ID: wire.RootID, Mode: wire.Directory}}
	return shadow{top: top, files: map[wire.ID]*file{top.ID: top}, count: uint64(wire.MadeVersion)}
}

func (s *shadow) next() uint64 {
	s.count++
	return s.count
}

// put makes p name f, or nothing if f is nil. The file that loses the name is kept.
func (p place) put(f *file) {
	if old := p.dir.entries[p.name]; old != nil {
		old.places = slices.DeleteFunc(old.places, func(other place) bool { return other == p })
		delete(p.dir.entries, p.name)
	}
	if f != nil {
		if p.dir.entries == nil {
			p.dir.entries = map[string]*file{}
		}
		p.dir.entries[p.name], f.places = f, append(f.places, p)
	}
}

// drop forgets a file that has no name left, and all under it.
func (c *Conn) drop(f *file) {
	if f == nil || len(f.places) > 0 || f.pinned != nil || f == c.top {
		return
	}
	for name, child := range f.entries {
		place{f, name}.put(nil)
		c.drop(child)
	}
	delete(c.files, f.ID)
	delete(c.unsynced, f)
	if f.Mode.IsDir() {
		c.facts.Put(wire.Fact{Kind: wire.FactUnlisted, Dir: f.ID, Errno: "ENOENT"})
	}
}

// path returns where a file is believed to be. f may be nil.
func (c *Conn) path(f *file) (string, error) {
	rel := ""
	for ; f != c.top; f = f.places[0].dir {
		if f == nil || len(f.places) == 0 {
			return "", syscall.ESTALE
		}
		rel = path.Join(f.places[0].name, rel)
	}
	return path.Join(c.root, rel), nil
}

// observe gives f a new version if info shows a change.
func (c *Conn) observe(f *file, info fs.FileInfo) {
	st := info.Sys().(*sftp.FileStat)
	size, mode := max(0, info.Size()), wire.Mode(st.Mode)
	if f.Version != wire.NoVersion && !f.unsettled && f.Size == size && f.Mode == mode && f.Mtime.Std().Unix() == int64(st.Mtime) {
		return
	}
	f.Version, f.Size, f.Blocks, f.Mode = wire.Version(c.next()), size, (size>>9)+1, mode
	f.Mtime, f.Nlink, f.Foreign = wire.TimeOf(int64(st.Mtime), 0), uint32(max(1, len(f.places))), st.UID != c.ownerUID
	f.Atime, f.Ctime, f.unsettled = f.Mtime, f.Mtime, !mode.IsDir() && time.Since(info.ModTime()).Abs() < settling
	if mode.Type() == wire.Symlink {
		at, _ := c.path(f)
		_ = c.repeat(func(client *sftp.Client) (err error) {
			f.Target, err = client.ReadLink(at)
			return err
		})
	}
}

func (f *file) fact(kind wire.FactKind) wire.Fact { return wire.Fact{Kind: kind, Attr: new(f.Attr)} }

// refresh reports a file as it is now, and a directory with all its entries.
// The mount drops facts that its own ops overtake, so nothing is left out as known.
func (c *Conn) refresh(id wire.ID) error {
	if id == (wire.ID{}) {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeWriter()
	f := c.files[id]
	at, err := c.path(f)
	if err == nil && f.Mode.IsDir() {
		err = c.list(f, at)
	} else if err == nil {
		err = c.stat(f, at)
	}
	if errors.Is(err, syscall.ENOENT) {
		return syscall.ESTALE
	}
	return err
}

func (c *Conn) stat(f *file, at string) error {
	var info fs.FileInfo
	if err := c.repeat(func(client *sftp.Client) (err error) {
		info, err = client.Stat(at) // the reference lends each resource as a symlink
		return err
	}); err != nil {
		return err
	}
	if typeOf(info) != f.Mode.Type() {
		return syscall.ESTALE
	}
	if f == c.top {
		c.ownerUID = info.Sys().(*sftp.FileStat).UID
	}
	c.observe(f, info)
	c.facts.Put(f.fact(wire.FactChanged))
	return nil
}

func typeOf(info fs.FileInfo) wire.Mode { return wire.Mode(info.Sys().(*sftp.FileStat).Mode).Type() }

func (c *Conn) list(dir *file, at string) error {
	if dir == c.top {
		if err := c.stat(dir, at); err != nil {
			return err
		}
	}
	var infos []fs.FileInfo
	if err := c.repeat(func(client *sftp.Client) (err error) {
		infos, err = client.ReadDir(at)
		return err
	}); err != nil {
		return err
	}
	facts, present := []wire.Fact{{Kind: wire.FactListBegin, Dir: dir.ID}}, map[string]bool{}
	for _, info := range infos {
		name := info.Name()
		if wire.CheckName(name) != nil || typeOf(info) == 0 {
			continue
		}
		f := dir.entries[name]
		if old := f; f == nil || f.Mode.Type() != typeOf(info) {
			f = &file{Attr: wire.Attr{ID: wire.ID{Ino: c.next(), Gen: 1}}}
			c.files[f.ID] = f
			place{dir, name}.put(f)
			c.drop(old)
		}
		c.observe(f, info)
		entry := f.fact(wire.FactEntry)
		if entry.Dir, entry.Name, present[name] = dir.ID, name, true; entry.Valid() {
			facts = append(facts, entry)
		}
	}
	for name, f := range dir.entries {
		if !present[name] {
			place{dir, name}.put(nil)
			c.drop(f)
		}
	}
	c.facts.Put(append(facts, wire.Fact{Kind: wire.FactListEnd, Dir: dir.ID})...)
	return nil
}
