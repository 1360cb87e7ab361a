//go:build linux

package integration

import (
	"fmt"
	"os"
	"testing"
)

// A directory of several steps is used by name while the link is cut and the owner works in it.
func TestCrowdedDirectory(t *testing.T) {
	const crowd = 20_000
	w := newWorld(t)
	put(t, w.at("0"), "first")
	for i := 1; i < crowd; i++ {
		must(t, os.Symlink("0", w.at(fmt.Sprint(i))))
	}
	s := w.shareAndMount(sharing{roundTrip: 10 * far})
	must(t, holds(s.in("19999"), "first")())
	must(t, absent(s.in("absent"))())

	s.link.Cut()
	put(t, s.at("absent"), "lent")
	must(t, os.Remove(s.at("19999")))
	eventually(t, holds(s.in("absent"), "lent"))
	eventually(t, absent(s.in("19999")))
	put(t, s.in("made"), "made")
	s.converges()
	s.mount.stop()
}
