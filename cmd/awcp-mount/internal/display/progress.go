package display

import (
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const (
	progressDelay = time.Second
	progressEvery = 200 * time.Millisecond
)

// progress is the last line of standard error, if that is a terminal.
var progress progressLine

type progressLine struct {
	mu    sync.Mutex
	bar   *progressbar.ProgressBar // nil while nothing is drawn
	what  string
	steps int
}

func (p *progressLine) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}

// drawProgress draws a bar, or a spinner while the fraction that is done is zero.
func drawProgress(what string, done float64) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return
	}
	steps := -1
	if done > 0 {
		steps = 1000
	}
	p := &progress
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar == nil || what != p.what || steps != p.steps {
		p.clear()
		// With an interval, a spinner would start a goroutine that draws it.
		p.what, p.steps, p.bar = what, steps, progressbar.NewOptions(steps,
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(line(what, 30)), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	if done > 0 {
		_ = p.bar.Set(int(float64(steps) * min(1, done)))
	}
	_ = p.bar.RenderBlank() // Set draws only a new percentage
}

func endProgress() {
	progress.mu.Lock()
	defer progress.mu.Unlock()
	progress.clear()
}

// Working shows on a terminal that work goes on, if it lasts, until stop is called.
// done returns the fraction that is done, and may be nil.
func Working(what string, done func() float64) (stop func()) {
	var drawer sync.WaitGroup
	stopped := make(chan struct{})
	drawer.Go(func() {
		defer endProgress()
		for pause := progressDelay; ; pause = progressEvery {
			select {
			case <-stopped:
				return
			case <-time.After(pause):
			}
			if done == nil {
				drawProgress(what, 0)
			} else {
				drawProgress(what, done())
			}
		}
	})
	return func() {
		close(stopped)
		drawer.Wait()
	}
}
