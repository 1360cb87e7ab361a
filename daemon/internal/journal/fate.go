package journal

import "bytes"

// A fate is what became of one side's change to a file that the other side changed next. Journals store these numbers.
type fate uint8

const (
	lost     fate = 0
	survived fate = 1
	// unclear is for want of the file as it was before either change, or because it is too large to compare.
	unclear fate = 2
)

// countLines ignores their ends, since a last line gets one when more is appended.
func countLines(text []byte) map[string]int {
	counts := map[string]int{}
	for line := range bytes.Lines(text) {
		counts[string(bytes.TrimSuffix(line, []byte("\n")))]++
	}
	return counts
}

// fateOf tells whether the change from base to written is still in later: the lines that it added are there, and
// those that it removed are not. Lines that recur, such as a brace, count only if it has touched no other.
func fateOf(base, written, later []byte) fate {
	if bytes.Equal(base, written) || bytes.Equal(written, later) {
		return survived
	}
	was, then, now := countLines(base), countLines(written), countLines(later)
	touched, distinct, undone, distinctUndone := false, false, false, false
	for _, counts := range []map[string]int{was, then} {
		for line := range counts {
			added, removed := then[line] > was[line], then[line] < was[line]
			reverted := (added && now[line] < then[line]) || (removed && now[line] >= was[line])
			touched, undone = touched || added || removed, undone || reverted
			if was[line] == 0 || then[line] == 0 {
				distinct, distinctUndone = true, distinctUndone || reverted
			}
		}
	}
	switch {
	case !touched && !bytes.HasPrefix(later, written): // it only moved lines
		return unclear
	case distinctUndone || (undone && !distinct):
		return lost
	}
	return survived
}

// fateWithoutBase is fateOf when nothing tells which lines of written were the change.
func fateWithoutBase(written, later []byte) fate {
	now, all, gone := countLines(later), 0, 0
	for line, n := range countLines(written) {
		all, gone = all+n, gone+max(0, n-now[line])
	}
	switch {
	case gone == 0 || bytes.HasPrefix(later, written):
		return survived
	case gone == all:
		return lost
	}
	return unclear
}
