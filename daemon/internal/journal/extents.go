package journal

import (
	"math"
	"slices"
	"sort"
)

const beyond = math.MaxInt64

// An extent is a range of a file, and where the journal has its bytes.
type extent struct {
	start, end int64
	data       *blob // nil for zeros
	skip       int64 // into data
}

func (e extent) clip(start, end int64) extent {
	start = max(start, e.start)
	return extent{start, min(end, e.end), e.data, e.skip + start - e.start}
}

// extents are in order, and do not overlap.
type extents []extent

// overlap returns the bounds of those that share a byte with a range.
func (x extents) overlap(start, end int64) (i, j int) {
	return sort.Search(len(x), func(i int) bool { return x[i].end > start }), sort.Search(len(x), func(i int) bool { return x[i].start >= end })
}

// replace forgets a range, and puts with in its place.
func (x *extents) replace(start, end int64, with ...extent) {
	if start >= end {
		return
	}
	i, j := x.overlap(start, end)
	if i < j && (*x)[i].start < start {
		with = slices.Insert(with, 0, (*x)[i].clip(0, start))
	}
	if i < j && (*x)[j-1].end > end {
		with = append(with, (*x)[j-1].clip(end, beyond))
	}
	*x = slices.Replace(*x, i, j, with...)
}

func (x *extents) put(e extent) { x.replace(e.start, e.end, e) }

// gaps returns the parts of a range that no extent has.
func (x extents) gaps(start, end int64) (gaps extents) {
	if start >= end {
		return nil
	}
	i, j := x.overlap(start, end)
	for _, e := range x[i:j] {
		if e.start > start {
			gaps = append(gaps, extent{start: start, end: e.start})
		}
		start = e.end
	}
	if start < end {
		gaps = append(gaps, extent{start: start, end: end})
	}
	return gaps
}

// backedBy returns x with its gaps below size filled from later, as far as that can.
func (x extents) backedBy(later extents, size int64) extents {
	filled := slices.Clone(x)
	for _, gap := range x.gaps(0, size) {
		i, j := later.overlap(gap.start, gap.end)
		for _, e := range later[i:j] {
			filled = append(filled, e.clip(gap.start, gap.end))
		}
	}
	sort.Slice(filled, func(i, j int) bool { return filled[i].start < filled[j].start })
	return filled
}

func (x extents) bytes() (total int64) {
	for _, e := range x {
		total += e.end - e.start
	}
	return total
}

// inherited returns what the next version starts with. Any range may be left
// out, and a long list is, so that memory does not grow with its square.
func (x extents) inherited() extents {
	const most = 256
	if len(x) > most {
		return nil
	}
	return slices.Clone(x)
}
