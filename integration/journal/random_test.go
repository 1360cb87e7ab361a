//go:build linux

package journal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/internal/player"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

// TestJournalRandom plays a task with checkpoints, then undoes and replays to each.
func TestJournalRandom(t *testing.T) {
	harness.DetectRaces(t)
	t.Parallel()
	for i := range max(1, player.Sequences()/30) {
		seed := uint64(*player.FirstSeed + i)
		for _, kills := range testenv.Size([]bool{true}, []bool{false, true}) {
			t.Run(fmt.Sprintf("seed=%d,kills=%t", seed, kills), func(t *testing.T) {
				h := &history{World: harness.NewWorld(t), seed: seed, kills: kills, random: rand.New(rand.NewPCG(seed, 2)), states: map[string]harness.Portrait{}}
				harness.Must(t, player.New(h.Src, seed).Furnish())
				copySource(h.World, "start")
				h.play()
				h.replayAll()
				h.undoAll()
			})
		}
	}
}

// A history is one random lease, and the source's state at each checkpoint.
type history struct {
	*harness.World
	seed   uint64
	kills  bool
	random *rand.Rand
	file   string
	states map[string]harness.Portrait
}

func (h *history) play() {
	h.states["start"] = harness.Portray(h.T, h.Src)
	s := h.ShareAndMount(harness.Sharing{Unproxied: true})
	h.file = chainFile(h.World)
	p := player.New(s.Mnt, h.seed)
	var log []string
	h.T.Cleanup(func() {
		if h.T.Failed() && testing.Verbose() {
			h.T.Log(strings.Join(log, "\n"))
		}
	})
	for _, name := range []string{"one", "two", "end"} {
		played := make(chan struct{})
		go func() {
			defer close(played)
			for range player.MovesPerSequence / 2 {
				log = append(log, p.Play(player.AllMoves))
			}
		}()
		h.killBefore(played)
		<-played
		if log = append(log, "checkpoint "+name); name == "end" {
			p.Close()
			s.Mount.Stop()
			s.Share.Stop()
		} else {
			h.Sh(s.Mnt, "sync .")
			h.Start("checkpoint", "last", name).Succeeds()
		}
		h.states[name] = harness.Portray(h.T, h.Src)
	}
}

// killBefore kills the daemon when the journal has grown by a random amount, or else when done is closed.
func (h *history) killBefore(done <-chan struct{}) {
	if !h.kills {
		return
	}
	size := sizeOf(h.file) + h.random.Int64N(1<<(8+h.random.IntN(9)))
	h.Daemon.KillAt(func() error {
		select {
		case <-done:
		default:
			if sizeOf(h.file) <= size {
				return errors.New("the journal has not grown")
			}
		}
		return nil
	})
	h.StartDaemon()
}

func (h *history) replayAll() {
	bundle := exportBundle(h.World)
	for _, name := range []string{"one", "two", "end"} {
		h.Sh(h.Dir, "cp -a start "+name)
		h.Start("replay", bundle, h.Path(name), "--to", name).Succeeds()
		h.Shows(h.Path(name), h.states[name], "after replay --to "+name)
	}
}

func (h *history) undoAll() {
	for _, name := range []string{"two", "start", "end", "one", "start"} {
		if h.kills {
			interrupted := h.Start("undo", "last", "--to", name)
			h.killBefore(interrupted.Exited)
			interrupted.Wait()
		}
		h.Undoes(h.states[name], "--to", name)
	}
	h.Start("log", "last", "--verify").Succeeds()
}
