//go:build linux

package mount

import (
	"fmt"
	"os"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

// A directory of several steps is used by name while the link is cut and the owner works in it.
func TestCrowdedDirectory(t *testing.T) {
	harness.DetectRaces(t)
	crowd := testenv.Size(9_000, 20_000)
	last := fmt.Sprint(crowd - 1)
	w := harness.NewWorld(t)
	harness.Put(t, w.At("0"), "first")
	for i := 1; i < crowd; i++ {
		harness.Must(t, os.Symlink("0", w.At(fmt.Sprint(i))))
	}
	s := w.ShareAndMount(harness.Sharing{RoundTrip: 10 * harness.Far})
	harness.Must(t, harness.Holds(s.In(last), "first")())
	harness.Must(t, harness.Absent(s.In("absent"))())

	s.Link.Cut()
	harness.Put(t, s.At("absent"), "lent")
	harness.Must(t, os.Remove(s.At(last)))
	harness.Eventually(t, harness.Holds(s.In("absent"), "lent"))
	harness.Eventually(t, harness.Absent(s.In(last)))
	harness.Put(t, s.In("made"), "made")
	s.Converges()
	s.Mount.Stop()
}
