//go:build linux

package integration

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	sequences = flag.Int("sequences", 60, "how many random sequences each differential test plays in each mode")
	firstSeed = flag.Int("seed", 1, "the seed of the first sequence")
)

const movesPerSequence = 80

// eachSequence runs play for every seed and kind of mount, in a furnished folder of the source.
func eachSequence(t *testing.T, share int, play func(s *shared, name string, seed uint64, moves []move), end func(s *shared)) {
	t.Parallel()
	for mode, how := range map[string]sharing{
		"direct": {}, "delayed": {roundTrip: 2 * time.Millisecond}, "strict": strictly, "likeMacOS": {likeMacOS: true},
	} {
		t.Run(mode, func(t *testing.T) {
			var daemonFlags []string
			if how.likeMacOS {
				daemonFlags = []string{"--max-watches", "2"}
			}
			moves := plainMoves
			if how.unproxied = how.roundTrip == 0; how.unproxied {
				moves = allMoves
			}
			s := newWorld(t, daemonFlags...).shareAndMount(how)
			for i := range max(1, *sequences/share) {
				seed := *firstSeed + i
				name := strconv.Itoa(seed)
				s.watchdog.Reset(4 * patience)
				must(t, newPlayer(s.path("staged"), uint64(seed)).furnish())
				must(t, os.Rename(s.path("staged"), s.at(name)))
				// Taking a name makes the mount catch up, without reading the new files.
				must(t, os.Mkdir(s.in(name+".taken"), 0o755))
				eventually(t, exists(s.in(name)))
				play(s, name, uint64(seed), moves)
				must(t, errors.Join(os.RemoveAll(s.at(name)), os.Remove(s.at(name+".taken"))))
			}
			end(s)
		})
	}
}

func TestMountBehavesLikeADisk(t *testing.T) {
	eachSequence(t, 1, func(s *shared, name string, seed uint64, moves []move) {
		plain := s.path("plain")
		must(s.t, newPlayer(plain, seed).furnish())
		playAlike(s.t, newPlayer(plain, seed), newPlayer(s.in(name), seed), moves)
		must(s.t, sameTrees(plain, s.in(name)))
		eventually(s.t, func() error { return errors.Join(sameTrees(plain, s.at(name)), sameTimes(s.at(name), s.in(name))) })
		// A last move that changes nothing, such as a chmod to the same mode, must arrive before the folder goes.
		root, err := os.Open(s.mnt)
		must(s.t, err)
		must(s.t, errors.Join(root.Sync(), root.Close(), os.RemoveAll(plain)))
	}, func(s *shared) { s.mount.stop() })
}

func playAlike(t *testing.T, disk, mount *player, moves []move) {
	t.Helper()
	defer disk.close()
	defer mount.close()
	var log []string
	for range movesPerSequence {
		want, got := disk.play(moves), mount.play(moves)
		if log = append(log, want); got != want {
			t.Fatalf("-seed %d:\n%s\nbut the mount gives: %s", disk.seed, strings.Join(log, "\n"), got)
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
	eachSequence(t, 4, func(s *shared, name string, seed uint64, moves []move) {
		var both sync.WaitGroup
		var logs [2][]string
		for side, p := range []*player{newPlayer(s.in(name), seed), newPlayer(s.at(name), ^seed)} {
			both.Go(func() {
				defer p.close()
				for range movesPerSequence {
					logs[side] = append(logs[side], p.play([][]move{moves, plainMoves}[side]))
					time.Sleep(time.Duration(p.random.IntN(600*side+1)) * time.Microsecond)
				}
			})
		}
		both.Wait()
		defer func() {
			if s.t.Failed() {
				s.t.Logf("-seed %d, task:\n%s\nowner:\n%s", seed, strings.Join(logs[0], "\n"), strings.Join(logs[1], "\n"))
			}
		}()
		// Once this has passed the queue, the source stands still.
		eventually(s.t, func() error { return os.Mkdir(s.in(name+"/end"), 0o755) })
		within(s.t, 3*promptly, func() error { return sameTrees(s.at(name), s.in(name)) })
	}, func(s *shared) {
		// Changes that crossed the owner's have been rescued, which is reported as a failure.
		if s.mount.signal(syscall.SIGTERM); s.mount.wait() != 0 {
			s.mount.fails("their data is saved in")
		}
	})
}
