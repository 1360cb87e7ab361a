package journal

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A Reader is a journal as far as it had been written. It takes no lock, and is not safe for concurrent use.
type Reader struct {
	config   Config
	chain    *chain
	history  *history
	views    map[Root]*export.View
	private  map[Root]bool
	releases []func()
	checked  map[*blob]bool
	// learn takes in a file that no record mentions.
	learn func(Root, witness.Entry)
}

// Read reads a journal, which may be being written.
func Read(config Config) (*Reader, error) {
	r, err := openReader(config)
	if err != nil {
		return nil, err
	}
	if err := r.catchUp(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func openReader(config Config) (*Reader, error) {
	// A lease that has only just begun may have no journal yet.
	if err := os.Mkdir(config.Dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(config.Dir, chainFile), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return newReader(config, file)
}

func newReader(config Config, file *os.File) (*Reader, error) {
	c, err := newChain(file, config.Sealed)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	r := &Reader{
		config: config, chain: c, history: newHistory(config.Began.UnixNano()),
		views: map[Root]*export.View{}, private: map[Root]bool{}, checked: map[*blob]bool{},
	}
	r.learn = func(root Root, seen witness.Entry) {
		r.history.find(&record{Root: root, seq: r.chain.records}, newEntry(seen.Path, r.history.identify(root, seen), seen.File))
	}
	return r, nil
}

func (r *Reader) catchUp() error {
	return r.chain.read(func(next *record) error {
		r.history.add(next)
		return nil
	})
}

// Close releases the reader.
func (r *Reader) Close() {
	for _, release := range r.releases {
		release()
	}
	r.releases = nil
	clear(r.views)
	_ = r.chain.file.Close()
}

func (r *Reader) view(root Root) (*export.View, error) {
	if view := r.views[root]; view != nil {
		return view, nil
	}
	dir, fork, private, err := r.config.Locate(root)
	if err != nil {
		return nil, err
	}
	view, release, err := export.OpenView(dir, fork)
	if err == nil {
		r.views[root], r.private[root], r.releases = view, private, append(r.releases, release)
	}
	return view, err
}

// roots returns the sources or the copies that the journal knows, by name.
func (r *Reader) roots(copies bool) []Root {
	roots := slices.DeleteFunc(slices.Collect(maps.Keys(r.history.tops)), func(root Root) bool { return root.Copy != copies })
	slices.SortFunc(roots, func(a, b Root) int { return strings.Compare(a.Resource, b.Resource) })
	return roots
}

// checkpoint returns the number of the latest checkpoint of a name.
func (h *history) checkpoint(name string) (int, error) {
	names := []string{protocol.CheckpointEnd}
	for i, c := range slices.Backward(h.checkpoints) {
		if c.name != "" && strings.EqualFold(c.name, name) {
			return i, nil
		} else if c.name != "" && len(names) < 20 {
			names = append(names, strconv.Quote(c.name))
		}
	}
	if strings.EqualFold(name, protocol.CheckpointEnd) {
		return h.end, nil
	}
	names[0] = strconv.Quote(names[0])
	return 0, protocol.Errorf(protocol.NotFound, "the lease has no checkpoint %.100q", name).WithHint("it has " + strings.Join(names, ", "))
}

// gone reports whether err says that a path leads nowhere.
func gone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}
