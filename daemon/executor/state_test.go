package executor

import (
	"slices"
	"strings"
	"testing"
)

func TestStates(t *testing.T) {
	table := map[state]string{"pending": "active error", "active": "completed error", "completed": "", "error": ""}
	for from, allowed := range table {
		if from.final() != (allowed == "") {
			t.Errorf("%s: final is %v", from, from.final())
		}
		for to := range table {
			if want := slices.Contains(strings.Fields(allowed), string(to)); from.canBecome(to) != want {
				t.Errorf("%s to %s: got %v, want %v", from, to, !want, want)
			}
		}
	}
}
