//go:build linux

package harness

import (
	"os"
	"path/filepath"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/netsim"
)

// Far is the round trip of a link between cities.
const Far = 20 * time.Millisecond

// A Shared source is mounted at mnt, through a link that the test controls.
type Shared struct {
	*World
	Mnt, Ticket  string
	Link         *netsim.Proxy
	Share, Mount *Process
	shareArgs    []string
}

// Sharing says how to share and mount.
type Sharing struct {
	RoundTrip time.Duration
	// ShareFlags and MountFlags go to those commands.
	ShareFlags, MountFlags []string
	LikeMacOS              bool
	// Unproxied is for a test that maps files itself. The kernel locks this process's
	// memory map while munmap waits for the mount, and the proxy would wait for that.
	Unproxied bool
}

// ShareAndMount shares the source, and mounts it.
func (w *World) ShareAndMount(how Sharing) *Shared {
	w.T.Helper()
	NeedMounts(w.T)
	s := w.ShareOnly(how)
	s.StartMount(how)
	return s
}

// ShareOnly shares the source, and leaves mounting to the test.
func (w *World) ShareOnly(how Sharing) *Shared {
	w.T.Helper()
	dir, err := os.MkdirTemp(w.Dir, "shared")
	Must(w.T, err)
	Must(w.T, os.Chmod(dir, 0o777))
	s := &Shared{World: w, Mnt: filepath.Join(dir, "mnt"), Ticket: filepath.Join(dir, "ticket")}
	Must(w.T, os.Mkdir(s.Mnt, 0o755))
	address := FreeAddress()
	s.Link, err = netsim.Start(address, how.RoundTrip)
	Must(w.T, err)
	w.AtEnd(s.Link.Close)
	s.shareArgs = append([]string{"share", w.Src, "--listen", address, "--advertise", s.Link.Addr(), "--ticket", s.Ticket}, how.ShareFlags...)
	if how.Unproxied {
		s.shareArgs = append(s.shareArgs, "--advertise", address)
	}
	s.StartShare()
	return s
}

// StartShare runs "share", also again after it has ended.
func (s *Shared) StartShare() {
	s.T.Helper()
	s.Share = s.Start(s.shareArgs...)
	s.Share.Says("Sharing")
}

// StartMount runs "mount", and waits until it has mounted.
func (s *Shared) StartMount(how Sharing) {
	s.T.Helper()
	NeedMounts(s.T)
	binary := s.Binary
	if how.LikeMacOS {
		binary = product(s.T, true)
	}
	s.Mount = s.Launch(s.Command(binary, append([]string{"mount", s.Ticket, s.Mnt}, how.MountFlags...)...))
	s.Mount.Says("Mounted")
}

// In returns a path in the mount.
func (s *Shared) In(name string) string { return filepath.Join(s.Mnt, name) }

// At returns a path at the source.
func (w *World) At(name string) string { return filepath.Join(w.Src, name) }

// Converges waits until the mount and the source show the same tree.
func (s *Shared) Converges() {
	s.T.Helper()
	Eventually(s.T, func() error { return SameTrees(s.Src, s.Mnt) })
}

// Promptly is far above the promised delay, and below the sweep that would hide a missed event.
const Promptly = 5 * time.Second

// Strictly mounts with --strict.
var Strictly = Sharing{MountFlags: []string{"--strict"}}
