//go:build linux

package integration

import (
	"os"
	"path/filepath"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
)

// far is the round trip of a link between cities.
const far = 20 * time.Millisecond

// A shared source is mounted at mnt, through a link that the test controls.
type shared struct {
	*world
	mnt, ticket  string
	link         *netsim.Proxy
	share, mount *process
	shareArgs    []string
}

type sharing struct {
	roundTrip time.Duration
	// shareFlags and mountFlags go to those commands.
	shareFlags, mountFlags []string
	likeMacOS              bool
	// unproxied is for a test that maps files itself. The kernel locks this process's
	// memory map while munmap waits for the mount, and the proxy would wait for that.
	unproxied bool
}

// shareAndMount shares the source, and mounts it.
func (w *world) shareAndMount(how sharing) *shared {
	w.t.Helper()
	s := w.shareOnly(how)
	s.startMount(how)
	return s
}

func (w *world) shareOnly(how sharing) *shared {
	w.t.Helper()
	dir, err := os.MkdirTemp(w.dir, "shared")
	must(w.t, err)
	must(w.t, os.Chmod(dir, 0o777))
	s := &shared{world: w, mnt: filepath.Join(dir, "mnt"), ticket: filepath.Join(dir, "ticket")}
	must(w.t, os.Mkdir(s.mnt, 0o755))
	address := freeAddress()
	s.link, err = netsim.Start(address, how.roundTrip)
	must(w.t, err)
	w.atEnd(s.link.Close)
	s.shareArgs = append([]string{"share", w.src, "--listen", address, "--advertise", s.link.Addr(), "--ticket", s.ticket}, how.shareFlags...)
	if how.unproxied {
		s.shareArgs = append(s.shareArgs, "--advertise", address)
	}
	s.startShare()
	return s
}

func (s *shared) startShare() {
	s.t.Helper()
	s.share = s.start(s.shareArgs...)
	s.share.says("Sharing")
}

func (s *shared) startMount(how sharing) {
	s.t.Helper()
	binary := s.binary
	if how.likeMacOS {
		var err error
		binary, err = likeMacOS()
		must(s.t, err)
	}
	s.mount = s.launch(s.command(binary, append([]string{"mount", s.ticket, s.mnt}, how.mountFlags...)...))
	s.mount.says("Mounted")
}

// in returns a path in the mount.
func (s *shared) in(name string) string { return filepath.Join(s.mnt, name) }

// at returns a path at the source.
func (w *world) at(name string) string { return filepath.Join(w.src, name) }

// converges waits until the mount and the source show the same tree.
func (s *shared) converges() {
	s.t.Helper()
	eventually(s.t, func() error { return sameTrees(s.src, s.mnt) })
}
