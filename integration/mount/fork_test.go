//go:build linux

package mount

import (
	"os"
	"strconv"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/player"
)

// Each sequence has a folder of its own in one fork. The daemon is killed in between, so that the layer is read back.
func TestForkBehavesLikeADisk(t *testing.T) {
	harness.DetectRaces(t)
	w := harness.NewWorld(t)
	plain := w.Mkdir("plain")
	seeds := map[string]uint64{}
	for i := range player.Sequences() {
		seed := *player.FirstSeed + i
		name := strconv.Itoa(seed)
		seeds[name] = uint64(seed)
		harness.Must(t, player.New(plain+"/"+name, uint64(seed)).Furnish())
		harness.Must(t, player.New(w.At(name), uint64(seed)).Furnish())
	}
	began := harness.Portray(t, w.Src)
	s := w.ShareAndMount(harness.Sharing{ShareFlags: []string{"--review"}, Unproxied: true})
	for name, seed := range seeds {
		s.Watchdog.Reset(4 * harness.Patience)
		playAlike(t, player.New(plain+"/"+name, seed), player.New(s.In(name), seed), player.AllMoves)
		harness.Must(t, harness.SameTrees(plain+"/"+name, s.In(name)))
	}
	s.Mount.Stop()
	s.Daemon.Kill()
	s.StartDaemon()
	s.Share.Kill()
	s.StartShare()
	s.StartMount(harness.Sharing{})
	harness.Must(t, harness.SameTrees(plain, s.Mnt))
	s.Share.Stop()
	w.Shows(w.Src, began, "before apply")
	w.Start("apply", "last").Succeeds()
	harness.Must(t, harness.SameTrees(plain, w.Src))
	w.Undoes(began)
}

func TestMountsOfOneForkSeeEachOther(t *testing.T) {
	w := harness.NewWorld(t)
	w.Sh(w.Src, "mkdir dir; echo old | tee dir/edited dir/moved")
	s := w.ShareAndMount(harness.Sharing{ShareFlags: []string{"--review"}})
	other := *s
	other.Mnt = s.Mnt + "2"
	harness.Must(t, os.Mkdir(other.Mnt, 0o755))
	other.StartMount(harness.Sharing{})
	harness.Must(t, harness.SameTrees(s.Mnt, other.Mnt))
	w.Sh(s.Mnt, "echo more >> dir/edited; mv dir/moved .; mv dir renamed; mkdir new; echo new > new/file; sync .")
	harness.Within(t, harness.Promptly, func() error { return harness.SameTrees(s.Mnt, other.Mnt) })
}
