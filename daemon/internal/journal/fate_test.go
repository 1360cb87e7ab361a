package journal

import (
	"strings"
	"testing"
)

func lines(words string) []byte { return []byte(strings.ReplaceAll(words, " ", "\n") + "\n") }

func TestFate(t *testing.T) {
	for name, test := range map[string]struct {
		base, written, later string
		want, withoutBase    fate
	}{
		"both append":            {"a", "a x", "a x y", survived, survived},
		"different lines":        {"a b c", "X b c", "X b Y", survived, unclear},
		"the same line":          {"a b c", "X b c", "Y b c", lost, unclear},
		"a stale copy":           {"a b c", "X b c", "a b Y", lost, unclear},
		"all is replaced":        {"a", "x", "y", lost, lost},
		"a removal stays":        {"a b c", "a c", "a c y", survived, survived},
		"a removal is undone":    {"a b c", "a c", "a b c y", lost, survived},
		"another brace goes":     {"f }", "f } g }", "g }", survived, unclear},
		"only a brace was added": {"f }", "f } }", "f } y", lost, unclear},
		"lines were only moved":  {"a b", "b a", "a b y", unclear, survived},
		"the same again":         {"a", "x", "x", survived, survived},
	} {
		base, written, later := lines(test.base), lines(test.written), lines(test.later)
		if got, without := fateOf(base, written, later), fateWithoutBase(written, later); got != test.want || without != test.withoutBase {
			t.Errorf("%s: the fates are %d and %d, want %d and %d", name, got, without, test.want, test.withoutBase)
		}
	}
}
