package main

import (
	"fmt"
	"slices"
	"strings"
)

type report struct {
	options
	facts []string
	cells []*cell
}

// A column of a table gives its text for each row.
type column struct {
	title string
	text  func(row) string
}

func (r report) markdown() string {
	var out strings.Builder
	for _, fact := range r.facts {
		fmt.Fprintf(&out, "- %s\n", fact)
	}
	fmt.Fprintf(&out, "- Trials per cell: %d; the median is shown. Each has a new source and mount.\n", r.repeats)
	out.WriteString("- Cold rows include mounting; the source is in the page cache. " +
		"Writing rows end when the source holds the result.\n")
	for _, l := range r.links {
		if len(r.rows) > 0 {
			fmt.Fprintf(&out, "\n### %s\n\n%s", l.title, r.table(r.columns(l)))
		}
	}
	if slices.ContainsFunc(r.cells, func(c *cell) bool { return c.slow }) {
		fmt.Fprintf(&out, "\n† Run once, because the trial took more than %.0f s in all.\n", slowTrial.Seconds())
	}
	return out.String()
}

func (r report) table(columns []column) string {
	header := []string{"Row"}
	for _, c := range columns {
		header = append(header, c.title)
	}
	var lines [][]string
	for _, row := range r.rows {
		line := []string{row.title}
		for _, c := range columns {
			line = append(line, c.text(row))
		}
		lines = append(lines, line)
	}
	return formatHeader(header...) + formatLines(lines...)
}

// columns gives each peer's time, then how many times slower than the local
// disk each mount is, then how many times slower than ours each other mount is.
func (r report) columns(l link) []column {
	var times, toLocal, toOurs []column
	for _, p := range r.peers {
		times = append(times, column{p.name, func(row row) string { return formatCell(r.find(row, p, l)) }})
		if p.isLocal() {
			continue
		}
		if r.measured(localPeer) {
			toLocal = append(toLocal, r.ratio(p, localPeer, l))
		}
		if r.measured(awcpPeer) && p.name != awcpPeer.name {
			toOurs = append(toOurs, r.ratio(p, awcpPeer, l))
		}
	}
	return slices.Concat(times, toLocal, toOurs)
}

func (r report) ratio(over, under peer, l link) column {
	return column{over.name + " / " + under.name, func(row row) string {
		a, b := r.find(row, over, l), r.find(row, under, l)
		if a.failed || b.failed {
			return "-"
		}
		return formatNumber(float64(median(a.times))/float64(median(b.times))) + "x"
	}}
}

func (r report) measured(p peer) bool {
	return slices.ContainsFunc(r.peers, func(q peer) bool { return q.name == p.name })
}

func (r report) find(row row, p peer, l link) *cell {
	return r.cells[slices.IndexFunc(r.cells, func(c *cell) bool {
		return c.row.name == row.name && c.peer.name == p.name && (c.link == l || p.isLocal())
	})]
}

func formatCell(c *cell) string {
	switch {
	case c.failed:
		return failedText
	case c.slow:
		return formatDuration(median(c.times)) + " †"
	default:
		return formatDuration(median(c.times))
	}
}
