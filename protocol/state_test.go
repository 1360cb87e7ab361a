package protocol_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

type state[S any] interface {
	~string
	CanBecome(S) bool
	Final() bool
}

// checkMoves tries every pair of states against a table of what may follow each.
func checkMoves[S state[S]](t *testing.T, table map[S]string) {
	t.Helper()
	for from, allowed := range table {
		if from.Final() != (allowed == "") {
			t.Errorf("%s: final is %v", from, from.Final())
		}
		for to := range table {
			if want := slices.Contains(strings.Fields(allowed), string(to)); from.CanBecome(to) != want {
				t.Errorf("%s to %s: got %v, want %v", from, to, !want, want)
			}
		}
	}
}

func TestDelegationStates(t *testing.T) {
	checkMoves(t, map[protocol.State]string{
		"created":   "invited error cancelled",
		"invited":   "accepted error cancelled expired",
		"accepted":  "started error cancelled expired",
		"started":   "running error cancelled expired", // the reference lacks expired here
		"running":   "completed error cancelled expired",
		"completed": "", "error": "", "cancelled": "", "expired": "",
	})
}

func TestTaskStates(t *testing.T) {
	checkMoves(t, map[protocol.TaskState]string{"pending": "active error", "active": "completed error", "completed": "", "error": ""})
}
