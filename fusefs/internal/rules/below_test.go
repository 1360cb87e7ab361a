package rules_test

import (
	"testing"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/rules"
)

// extended returns each of starts, and each with up to more of names after it.
func extended(starts, names []string, more int) []string {
	if more == 0 {
		return starts
	}
	var longer []string
	for _, start := range starts {
		for _, name := range names {
			longer = append(longer, start+"/"+name)
		}
	}
	return append(extended(longer, names, more-1), starts...)
}

func TestPatternsCoverTheSameFromBelow(t *testing.T) {
	names, parts := []string{"a", "É", "{b}"}, []string{"a", "e\u0301", "{b}", "*", "**"}
	paths := extended(names, names, 1)
	for _, glob := range extended(parts, parts, 2) {
		for _, text := range []string{glob, "./" + glob, glob + "/"} {
			fromTop, err := rules.Compile([]string{text})
			if err != nil {
				t.Fatal(err)
			}
			for _, dir := range paths {
				if fromTop.Match(dir, true) {
					continue
				}
				fromDir, err := rules.Compile(fromTop.Below(dir))
				for _, path := range paths {
					for _, isDir := range []bool{false, true} {
						if want := fromTop.Match(dir+"/"+path, isDir); err != nil || fromDir.Match(path, isDir) != want {
							t.Fatalf("from %s, %q is %q (%v), and should give %v for %s", dir, text, fromTop.Below(dir), err, want, path)
						}
					}
				}
			}
		}
	}
}
