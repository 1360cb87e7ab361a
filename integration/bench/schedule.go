package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

const (
	// slowTrial is how long a rival's first trial may take, set-up included, for
	// its cell to be repeated.
	slowTrial = 4 * time.Second
	// longWait is the least time that counts when taken beside other trials. A
	// shorter one may have been spent on competing for the CPU.
	longWait = 15 * time.Second
)

func (b *benchmark) reportCorpus(ctx context.Context, c corpus) {
	rows, links := common(c.rows, b.rows), common(c.links, b.links)
	if len(rows) == 0 || len(links) == 0 {
		return
	}
	dir := filepath.Join(b.dir, c.name)
	description, err := commitCorpus(ctx, c, dir)
	if err != nil {
		b.fail("corpus "+c.name, err)
		return
	}
	var byRow [][]*cell
	for _, r := range rows {
		byRow = append(byRow, b.cellsOf(ctx, &job{row: r, corpus: c.name, corpusDir: dir}, links))
	}
	cells := slices.Concat(byRow...)
	b.sampleTogether(ctx, slices.DeleteFunc(slices.Clone(cells), func(c *cell) bool { return !c.mostlyWaits() }))
	for _, cells := range byRow {
		b.sampleInTurns(ctx, cells)
	}
	fmt.Printf("\n### %s\n", description)
	for _, l := range links {
		fmt.Print("\n", table{link: l, rows: rows, peers: b.peers, cells: cells}.markdown())
	}
}

// cellsOf also takes the job's reference, without which all its cells have failed.
func (b *benchmark) cellsOf(ctx context.Context, j *job, links []link) (cells []*cell) {
	state := open
	var err error
	if j.reference, err = b.runTrial(ctx, &cell{job: j, peer: localPeer, link: loopback}, startAtOnce); err != nil {
		state = failed
		b.fail(fmt.Sprintf("%s, %s, reference on the local disk", j.corpus, j.name), err)
	}
	for _, p := range b.peers {
		if p.isLocal() {
			cells = append(cells, &cell{job: j, peer: p, link: loopback, state: state})
			continue
		}
		for _, l := range links {
			cells = append(cells, &cell{job: j, peer: p, link: l, state: state})
		}
	}
	return cells
}

func (c *cell) mostlyWaits() bool {
	if !c.peer.rival || c.state != open {
		return false
	}
	switch c.job.waitsOn {
	case roundTrips:
		return c.link != loopback
	case refetching:
		return c.link != loopback && c.peer.refetches
	default:
		return c.job.waitsOn == cacheExpiry
	}
}

// sampleTogether sets up a trial of each cell, and then starts all their clocks.
// The cells that turn out to be quick stay open.
func (b *benchmark) sampleTogether(ctx context.Context, cells []*cell) {
	if len(cells) < 2 {
		return
	}
	start := make(chan struct{})
	var trials sync.WaitGroup
	for _, c := range cells {
		ready := make(chan struct{})
		arrive := sync.OnceFunc(func() { close(ready) })
		trials.Go(func() {
			defer arrive()
			b.sample(ctx, c, func() { arrive(); <-start })
			switch {
			case c.state == failed:
			case c.atLeast || c.times[0] >= longWait:
				c.state = ranTogether
			default:
				c.times = nil
			}
		})
		<-ready
	}
	b.progress(cells[0].job.corpus, fmt.Sprintf("%d waiting trials run together, for up to %v", len(cells), b.limit))
	close(start)
	trials.Wait()
}

// sampleInTurns runs one trial at a time. The cells take turns, so that a busy
// spell on the machine does not fall on one peer alone.
func (b *benchmark) sampleInTurns(ctx context.Context, cells []*cell) {
	for round := range b.repeats {
		for _, c := range cells {
			if c.state != open {
				continue
			}
			start := time.Now()
			b.sample(ctx, c, startAtOnce)
			if slow := round == 0 && time.Since(start) > slowTrial; slow && c.peer.rival && c.state == open {
				c.state = ranOnce
			}
		}
	}
}

func startAtOnce() {}
