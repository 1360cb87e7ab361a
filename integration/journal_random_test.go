//go:build linux

package integration

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// TestJournalRandom plays a task with checkpoints, then undoes and replays to each.
func TestJournalRandom(t *testing.T) {
	t.Parallel()
	for i := range max(1, *sequences/30) {
		seed := uint64(*firstSeed + i)
		for _, kills := range []bool{false, true} {
			t.Run(fmt.Sprintf("seed=%d,kills=%t", seed, kills), func(t *testing.T) {
				h := &history{world: newWorld(t), seed: seed, kills: kills, random: rand.New(rand.NewPCG(seed, 2)), states: map[string]portrait{}}
				must(t, newPlayer(h.src, seed).furnish())
				h.copySource("start")
				h.play()
				h.replayAll()
				h.undoAll()
			})
		}
	}
}

// A history is one random lease, and the source's state at each checkpoint.
type history struct {
	*world
	seed   uint64
	kills  bool
	random *rand.Rand
	file   string
	states map[string]portrait
}

func (h *history) play() {
	h.states["start"] = portray(h.t, h.src)
	s := h.shareAndMount(sharing{unproxied: true})
	h.file = h.chain()
	p := newPlayer(s.mnt, h.seed)
	var log []string
	h.t.Cleanup(func() {
		if h.t.Failed() && testing.Verbose() {
			h.t.Log(strings.Join(log, "\n"))
		}
	})
	for _, name := range []string{"one", "two", "end"} {
		played := make(chan struct{})
		go func() {
			defer close(played)
			for range movesPerSequence / 2 {
				log = append(log, p.play(allMoves))
			}
		}()
		h.killBefore(played)
		<-played
		if log = append(log, "checkpoint "+name); name == "end" {
			p.close()
			s.mount.stop()
			s.share.stop()
		} else {
			h.sh(s.mnt, "sync .")
			h.start("checkpoint", "last", name).succeeds()
		}
		h.states[name] = portray(h.t, h.src)
	}
}

// killBefore kills the daemon when the journal has grown by a random amount, or else when done is closed.
func (h *history) killBefore(done <-chan struct{}) {
	if !h.kills {
		return
	}
	size := sizeOf(h.file) + h.random.Int64N(1<<(8+h.random.IntN(9)))
	h.daemon.killAt(func() error {
		select {
		case <-done:
		default:
			if sizeOf(h.file) <= size {
				return errors.New("the journal has not grown")
			}
		}
		return nil
	})
	h.startDaemon()
}

func (h *history) replayAll() {
	bundle := h.bundle()
	for _, name := range []string{"one", "two", "end"} {
		h.sh(h.dir, "cp -a start "+name)
		h.start("replay", bundle, h.path(name), "--to", name).succeeds()
		h.shows(h.path(name), h.states[name], "after replay --to "+name)
	}
}

func (h *history) undoAll() {
	for _, name := range []string{"two", "start", "end", "one", "start"} {
		if h.kills {
			interrupted := h.start("undo", "last", "--to", name)
			h.killBefore(interrupted.exited)
			interrupted.wait()
		}
		h.undoes(h.states[name], "--to", name)
	}
	h.start("log", "last", "--verify").succeeds()
}
