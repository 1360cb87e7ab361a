package main

import "slices"

// A table shows the cells of one corpus on one link.
type table struct {
	link  link
	rows  []row
	peers []peer
	cells []*cell
}

// A column of a table gives its text for each row.
type column struct {
	title string
	text  func(row) string
}

func (t table) markdown() string {
	columns := t.columns()
	header := []string{t.link.title}
	for _, c := range columns {
		header = append(header, c.title)
	}
	var lines [][]string
	for _, r := range t.rows {
		line := []string{r.title}
		for _, c := range columns {
			line = append(line, c.text(r))
		}
		lines = append(lines, line)
	}
	return formatHeader(header...) + formatLines(lines...)
}

// columns gives each peer's time, then how many times slower than the local
// disk our mount is, then how many times slower than ours each rival is.
func (t table) columns() []column {
	var times, toLocal, toOurs []column
	for _, p := range t.peers {
		times = append(times, column{p.name, func(r row) string { return formatCell(t.find(r, p)) }})
		switch {
		case !includes(t.peers, awcpPeer):
		case p.isLocal():
			toLocal = append(toLocal, t.ratio(awcpPeer, p))
		case p.rival:
			toOurs = append(toOurs, t.ratio(p, awcpPeer))
		}
	}
	return slices.Concat(times, toLocal, toOurs)
}

func (t table) ratio(over, under peer) column {
	return column{over.name + " / " + under.name, func(r row) string {
		a, b := t.find(r, over), t.find(r, under)
		if a.state == failed || b.state == failed {
			return "-"
		}
		return formatBound(a.atLeast) + formatRatio(median(a.times).Seconds(), median(b.times).Seconds())
	}}
}

func (t table) find(r row, p peer) *cell {
	return t.cells[slices.IndexFunc(t.cells, func(c *cell) bool {
		return c.job.name == r.name && c.peer.name == p.name && (c.link == t.link || p.isLocal())
	})]
}

var stateMarks = map[cellState]string{ranOnce: " †", ranTogether: " ‡"}

func formatCell(c *cell) string {
	if c.state == failed {
		return failedText
	}
	return formatBound(c.atLeast) + formatDuration(median(c.times)) + stateMarks[c.state]
}
