package handoff

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// anyPath is for errors, which the delegator may have written, about any place on its machine.
var anyPath = regexp.MustCompile(`(^|[\s"'(=])/[^\s"')]+`)

// A quoter makes text fit to be sent.
type quoter struct {
	private *strings.Replacer
}

func newQuoter(p *Past) quoter {
	names := map[string]string{}
	maps.Copy(names, p.Private)
	for _, resource := range p.Environment.Resources {
		names[resource.Source] = resource.Name
	}
	var pairs []string
	// The longest must be tried first, since one may lie in another.
	for _, dir := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return len(b) - len(a) }) {
		if len(dir) > len("/") {
			pairs = append(pairs, dir, names[dir])
		}
	}
	return quoter{strings.NewReplacer(pairs...)}
}

// scrub also leaves "\n" as the only way to start a line.
func (q quoter) scrub(text string) string {
	return q.private.Replace(strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, text))
}

// quote keeps the start and the end of what is longer than size. It scrubs first, so that no cut hides a path.
func (q quoter) quote(text string, size int) string {
	if text = strings.TrimSpace(q.scrub(text)); text == "" {
		return ""
	}
	text = "> " + strings.ReplaceAll(text, "\n", "\n> ")
	if len(text) > size {
		text = strings.ToValidUTF8(text[:size/2]+"\n> [some is left out]\n> "+text[len(text)-size/2:], "")
	}
	return text + "\n"
}

// latest quotes as many of the last entries as fit.
func (q quoter) latest(entries []protocol.Entry) (list string) {
	for _, e := range slices.Backward(entries) {
		// The numbers pair an answer with its question.
		item := fmt.Sprintf("#%d %s", e.Seq, e.Action)
		if e.Path != "" {
			item += fmt.Sprintf(" %q", e.Resource+"/"+e.Path)
		}
		if e.Value != nil {
			item += fmt.Sprintf(" %.0f%%", 100**e.Value)
		}
		if e.Text != "" {
			item += ": " + e.Text
		}
		if item = q.quote(item, itemSize); len(list)+len(item) > listSize {
			return "Earlier ones are left out.\n" + list
		}
		list = item + list
	}
	return list
}
