package trust

import (
	"strconv"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func ending(lease string, changes int, completed bool) *Event {
	return &Event{Feedback: protocol.Feedback{Action: protocol.ActionEnd}, Lease: lease, Changes: changes, Completed: completed, Changed: []string{"/p"}}
}

func feedback(lease, action string, share float64) *Event {
	return &Event{Feedback: protocol.Feedback{Action: action}, Lease: lease, Share: share, Places: []Place{{"/p", "a"}}}
}

func TestScores(t *testing.T) {
	var fall []*Event
	for i := range 100 {
		if fall = append(fall, ending(strconv.Itoa(i), 1, true)); i >= 90 {
			fall = append(fall, feedback(strconv.Itoa(i), protocol.ActionUndo, 1))
		}
	}
	for name, c := range map[string]struct {
		events []*Event
		score  float64
		sample int
	}{
		"padding":         {[]*Event{ending("a", 1000, true), feedback("a", protocol.ActionUndo, 0.001)}, 0.5, 1},
		"approvals":       {[]*Event{feedback("a", protocol.ActionApprove, 0), feedback("a", protocol.ActionDeny, 0), ending("a", 0, true)}, 0, 1},
		"undo in a pause": {[]*Event{feedback("a", protocol.ActionUndo, 0), ending("a", 1, true)}, 0.25, 1},
		"failure":         {[]*Event{ending("a", 1, false), ending("b", 1, true)}, 1, 1},
		"ended twice":     {[]*Event{ending("a", 1, true), ending("a", 1, true)}, 1, 1},
		"a good past":     {fall, 0.5, maxSample},
	} {
		if got := assess(c.events)[0]; *got.Score != c.score || len(got.Leases) != c.sample {
			t.Errorf("%s: got %v over %d, want %v over %d", name, *got.Score, len(got.Leases), c.score, c.sample)
		}
	}
}
