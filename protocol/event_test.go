package protocol_test

import (
	"reflect"
	"testing"

	"github.com/awcp-mount/awcp-mount/protocol"
)

const eventStart = `{"delegationId":"dlg_7","timestamp":"2031-02-03T04:05:06.070Z",`

func TestEventsHaveTheReferenceFormat(t *testing.T) {
	for fields, want := range map[string]protocol.Event{
		`"type":"status","status":"running","message":"begun"`: {Type: protocol.EventStatus, Status: protocol.StatusRunning, Message: "begun"},
		`"type":"status","status":"progress","progress":0`:     {Type: protocol.EventStatus, Status: protocol.StatusProgress, Progress: new(0.0)},
		`"type":"snapshot","snapshotId":"snap_1","summary":"sorted","highlights":["a.go"],"recommended":true`: {
			Type: protocol.EventSnapshot, SnapshotID: "snap_1", Recommended: true, Result: &protocol.Result{Summary: "sorted", Highlights: []string{"a.go"}},
		},
		`"type":"done","summary":"sorted","snapshotIds":["snap_1"],"recommendedSnapshotId":"snap_1"`: {
			Type: protocol.EventDone, Result: &protocol.Result{Summary: "sorted"}, SnapshotIDs: []string{"snap_1"}, RecommendedSnapshotID: "snap_1",
		},
		`"type":"done","summary":""`: {Type: protocol.EventDone, Result: &protocol.Result{}},
		`"type":"error","code":"TASK_FAILED","message":"broke","hint":"retry"`: {
			Type: protocol.EventError, Code: protocol.TaskFailed, Message: "broke", Hint: "retry",
		},
	} {
		text := eventStart + fields + "}"
		want.DelegationID, want.Timestamp = "dlg_7", moment
		if got := parse[protocol.Event](t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ndecoded as %+v\nwant %+v", text, got, want)
		}
		encodesAs(t, want, text)
	}
}

func TestOnlyDoneAndErrorEndAStream(t *testing.T) {
	for kind, want := range map[protocol.EventType]bool{"status": false, "snapshot": false, "output": false, "novelty": false, "done": true, "error": true} {
		event := protocol.Event{Type: kind}
		if event.Final() != want || (event.Failure() != nil) != (kind == "error") {
			t.Errorf("%s: final %v, failure %v", kind, event.Final(), event.Failure())
		}
	}
}

func TestAFailureReplacesTheResult(t *testing.T) {
	result, failure := &protocol.Result{Summary: "half"}, protocol.Errorf(protocol.Expired, "too late").WithHint("renew")
	encodesAs(t, protocol.FinalEvent("dlg_7", moment, result, nil), eventStart+`"type":"done","summary":"half"}`)
	failed := protocol.FinalEvent("dlg_7", moment, result, failure)
	encodesAs(t, failed, eventStart+`"type":"error","code":"EXPIRED","message":"too late","hint":"renew"}`)
	if got := failed.Failure(); *got != *failure {
		t.Errorf("got %+v, want %+v", got, failure)
	}
}
