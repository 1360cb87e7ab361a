//go:build linux

package mount

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/player"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

// eachSequence runs play for every seed and kind of mount, in a furnished folder of the source.
// The kinds that are not among quickModes are left to the soak.
func eachSequence(t *testing.T, share int, quickModes []string, play func(s *harness.Shared, name string, seed uint64, moves []player.Move), end func(s *harness.Shared)) {
	t.Parallel()
	for mode, how := range map[string]harness.Sharing{
		"direct": {}, "delayed": {RoundTrip: 2 * time.Millisecond}, "strict": harness.Strictly, "likeMacOS": {LikeMacOS: true},
	} {
		t.Run(mode, func(t *testing.T) {
			testenv.SoakUnless(t, slices.Contains(quickModes, mode))
			var daemonFlags []string
			if how.LikeMacOS {
				daemonFlags = []string{"--max-watches", "2"}
			}
			moves := player.PlainMoves
			if how.Unproxied = how.RoundTrip == 0; how.Unproxied {
				moves = player.AllMoves
			}
			s := harness.NewWorld(t, daemonFlags...).ShareAndMount(how)
			for i := range max(1, player.Sequences()/share) {
				seed := *player.FirstSeed + i
				name := strconv.Itoa(seed)
				s.Watchdog.Reset(4 * harness.Patience)
				harness.Must(t, player.New(s.Path("staged"), uint64(seed)).Furnish())
				harness.Must(t, os.Rename(s.Path("staged"), s.At(name)))
				// Taking a name makes the mount catch up, without reading the new files.
				harness.Must(t, os.Mkdir(s.In(name+".taken"), 0o755))
				harness.Eventually(t, harness.Exists(s.In(name)))
				play(s, name, uint64(seed), moves)
				harness.Must(t, errors.Join(os.RemoveAll(s.At(name)), os.Remove(s.At(name+".taken"))))
			}
			end(s)
		})
	}
}

func TestMountBehavesLikeADisk(t *testing.T) {
	eachSequence(t, 1, []string{"direct", "strict", "likeMacOS"}, func(s *harness.Shared, name string, seed uint64, moves []player.Move) {
		plain := s.Path("plain")
		harness.Must(s.T, player.New(plain, seed).Furnish())
		playAlike(s.T, player.New(plain, seed), player.New(s.In(name), seed), moves)
		harness.Must(s.T, harness.SameTrees(plain, s.In(name)))
		harness.Eventually(s.T, func() error {
			return errors.Join(harness.SameTrees(plain, s.At(name)), sameTimes(s.At(name), s.In(name)))
		})
		// A last move that changes nothing, such as a chmod to the same mode, must arrive before the folder goes.
		root, err := os.Open(s.Mnt)
		harness.Must(s.T, err)
		harness.Must(s.T, errors.Join(root.Sync(), root.Close(), os.RemoveAll(plain)))
	}, func(s *harness.Shared) { s.Mount.Stop() })
}

func playAlike(t *testing.T, disk, mount *player.Player, moves []player.Move) {
	t.Helper()
	defer disk.Close()
	defer mount.Close()
	var log []string
	for range player.MovesPerSequence {
		want, got := disk.Play(moves), mount.Play(moves)
		if log = append(log, want); got != want {
			t.Fatalf("-seed %d:\n%s\nbut the mount gives: %s", disk.Seed, strings.Join(log, "\n"), got)
		}
	}
}

func sameTimes(want, got string) error {
	return filepath.Walk(want, func(path string, wanted fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		found, err := os.Lstat(got + path[len(want):])
		if err == nil && !found.ModTime().Equal(wanted.ModTime()) {
			err = fmt.Errorf("%s has mtime %v, but the mount shows %v", path, wanted.ModTime(), found.ModTime())
		}
		return err
	})
}

func TestBothSidesConverge(t *testing.T) {
	harness.DetectRaces(t)
	eachSequence(t, 4, []string{"direct", "delayed"}, func(s *harness.Shared, name string, seed uint64, moves []player.Move) {
		var both sync.WaitGroup
		var logs [2][]string
		for side, p := range []*player.Player{player.New(s.In(name), seed), player.New(s.At(name), ^seed)} {
			both.Go(func() {
				defer p.Close()
				for range player.MovesPerSequence {
					logs[side] = append(logs[side], p.Play([][]player.Move{moves, player.PlainMoves}[side]))
					time.Sleep(time.Duration(p.Random.IntN(600*side+1)) * time.Microsecond)
				}
			})
		}
		both.Wait()
		defer func() {
			if s.T.Failed() {
				s.T.Logf("-seed %d, task:\n%s\nowner:\n%s", seed, strings.Join(logs[0], "\n"), strings.Join(logs[1], "\n"))
			}
		}()
		// Once this has passed the queue, the source stands still.
		harness.Eventually(s.T, func() error { return os.Mkdir(s.In(name+"/end"), 0o755) })
		harness.Within(s.T, 3*harness.Promptly, func() error { return harness.SameTrees(s.At(name), s.In(name)) })
	}, func(s *harness.Shared) {
		// Changes that crossed the owner's have been rescued, which is reported as a failure.
		if s.Mount.Signal(syscall.SIGTERM); s.Mount.Wait() != 0 {
			s.Mount.Fails("their data is saved in")
		}
	})
}
