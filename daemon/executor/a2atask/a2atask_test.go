package a2atask_test

import (
	"context"
	"iter"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/awcp-mount/awcp-mount/daemon/delegator"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/daemon/executor/a2atask"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A script is an agent that emits its events, and panics at a nil one.
type script struct {
	scribe
	events []a2a.Event
}

func (s script) Execute(context.Context, *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for _, event := range s.events {
			if event == nil {
				panic("oops")
			}
			if !yield(event, nil) {
				return
			}
		}
	}
}

func status(state a2a.TaskState, text string) a2a.Event {
	return &a2a.TaskStatusUpdateEvent{Status: a2a.TaskStatus{State: state, Message: say(text)}}
}

func artifact(id a2a.ArtifactID, appended bool, part *a2a.Part) a2a.Event {
	return &a2a.TaskArtifactUpdateEvent{Append: appended, Artifact: &a2a.Artifact{ID: id, Parts: a2a.ContentParts{part}}}
}

// lend starts a lease. It returns the delegator, and the lease's id.
func lend(t *testing.T, agent a2asrv.AgentExecutor) (*delegator.Delegator, string) {
	e := orPanic(executor.New(executor.Config{Run: a2atask.New(agent), WorkDir: t.TempDir(), NoAuth: true}))
	server := httptest.NewServer(e)
	d, project := orPanic(delegator.Open(delegator.Config{Home: t.TempDir()})), t.TempDir()
	t.Cleanup(func() {
		_, _ = d.Close(), e.Close()
		server.Close()
	})
	return d, orPanic(d.Delegate(t.Context(), protocol.Request{
		ExecutorURL: server.URL, Task: protocol.Task{Prompt: "go"},
		Environment: protocol.Environment{Resources: []protocol.Resource{{Name: "workspace", Source: project}}},
	}))
}

func TestEndings(t *testing.T) {
	for want, events := range map[string][]a2a.Event{
		"summary: hello": {say("hello"), nil},
		"summary: one two\n\n[3]\n\ndone": {
			artifact("a", false, a2a.NewTextPart("one")), artifact("b", false, a2a.NewTextPart("draft")), artifact("a", true, a2a.NewTextPart(" two")),
			artifact("b", false, a2a.NewDataPart([]int{3})), status(a2a.TaskStateCompleted, "done"),
		},
		"the agent failed: disk":                  {status(a2a.TaskStateFailed, "disk")},
		"the agent rejected the task: no":         {status(a2a.TaskStateRejected, "no")},
		"the agent needs more input: which?":      {status(a2a.TaskStateInputRequired, "which?")},
		"the agent stopped without a final state": {status(a2a.TaskStateWorking, "busy")},
		"the agent panicked: oops":                {nil},
	} {
		d, id := lend(t, script{events: events})
		got := ""
		if lease := orPanic(d.Wait(t.Context(), id, nil)); lease.Error != nil {
			got = lease.Error.Message
		} else {
			got = "summary: " + lease.Result.Summary
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// A stubborn agent heeds Cancel, and not its context.
type stubborn struct{ started, cancelled chan struct{} }

func (s stubborn) Execute(context.Context, *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(func(a2a.Event, error) bool) {
		close(s.started)
		<-s.cancelled
	}
}

func (s stubborn) Cancel(context.Context, *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(func(a2a.Event, error) bool) { close(s.cancelled) }
}

func TestCancellationIsPassedOn(t *testing.T) {
	agent := stubborn{make(chan struct{}), make(chan struct{})}
	d, id := lend(t, agent)
	<-agent.started
	orPanic(d.Cancel(t.Context(), id))
	<-agent.cancelled
	if lease := orPanic(d.Wait(t.Context(), id, nil)); lease.State != protocol.StateCancelled {
		t.Errorf("the lease is %s", lease.State)
	}
}

func TestTheBinaryDoesNotCarryA2A(t *testing.T) {
	deps := string(orPanic(exec.Command("go", "list", "-deps", "github.com/awcp-mount/awcp-mount/cmd/awcp-mount").Output()))
	if strings.Contains(deps, "a2aproject") || !strings.Contains(deps, "daemon/executor\n") {
		t.Errorf("the binary imports:\n%s", deps)
	}
}
