package mcpserver

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// The sizes are in bytes.
const (
	maxPage    = 16 << 10
	maxMessage = 2 << 10
	maxLine    = 200
	maxListed  = 50
)

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func bounded(failure *protocol.Error) *protocol.Error {
	if failure == nil {
		return nil
	}
	return &protocol.Error{
		Code: protocol.Code(clip(string(failure.Code), maxLine)), Message: clip(failure.Message, maxMessage), Hint: clip(failure.Hint, maxMessage),
	}
}

// bounds remembers whether any list of a result was cut.
type bounds struct{ cut bool }

// shorten returns the start of a list, with the texts of each item clipped.
func shorten[T any](b *bounds, list []T, texts func(*T) []*string) []T {
	short := slices.Clone(list[:min(maxListed, len(list))])
	b.cut = b.cut || len(short) < len(list)
	for i := range short {
		for _, text := range texts(&short[i]) {
			b.cut, *text = b.cut || len(*text) > maxLine, clip(*text, maxLine)
		}
	}
	return short
}

func (b *bounds) changes(all *protocol.Changes) *protocol.Changes {
	if all == nil {
		return nil
	}
	short := *all
	short.Paths = shorten(b, all.Paths, func(c *protocol.Change) []*string { return []*string{&c.Path, &c.From} })
	short.IgnoredIn = shorten(b, all.IgnoredIn, func(p *protocol.IgnoredPath) []*string { return []*string{&p.Path} })
	return &short
}

// A page keeps the part of a stream that starts at offset.
type page struct {
	offset, total uint
	kept          []byte // up to a byte more than is shown, which tells whether the cut splits a letter
}

func (p *page) Write(data []byte) (int, error) {
	wanted := data[min(p.offset-min(p.offset, p.total), uint(len(data))):]
	p.kept = append(p.kept, wanted[:min(len(wanted), maxPage+1-len(p.kept))]...)
	p.total += uint(len(data))
	return len(data), nil
}

// text returns the page, and the offset of the next one or zero.
func (p *page) text() (string, uint) {
	if len(p.kept) <= maxPage {
		return string(p.kept), 0
	}
	end := maxPage
	for end > maxPage-utf8.UTFMax && !utf8.RuneStart(p.kept[end]) {
		end--
	}
	return string(p.kept[:end]), p.offset + uint(end)
}
