package a2atask_test

import (
	"context"
	"fmt"
	"iter"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/awcp-mount/awcp-mount/daemon/delegator"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/daemon/executor/a2atask"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A scribe is an A2A agent that writes its prompt to a file.
type scribe struct{}

func (scribe) Execute(_ context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if !yield(a2a.NewStatusUpdateEvent(request, a2a.TaskStateWorking, say("writing")), nil) {
			return
		}
		dir := request.Metadata[a2atask.WorkspaceKey].(string)
		err := os.WriteFile(filepath.Join(dir, "note"), []byte(request.Message.Parts[0].Text()), 0o644)
		yield(a2a.NewStatusUpdateEvent(request, a2a.TaskStateCompleted, say("noted")), err)
	}
}

func (scribe) Cancel(_ context.Context, request *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(request, a2a.TaskStateCanceled, nil), nil)
	}
}

func say(text string) *a2a.Message {
	return a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(text))
}

func Example() {
	ctx, scratch, project := context.Background(), orPanic(os.MkdirTemp("", "")), orPanic(os.MkdirTemp("", ""))
	defer os.RemoveAll(scratch)
	defer os.RemoveAll(project)

	e := orPanic(executor.New(executor.Config{
		Run: a2atask.New(scribe{}), Card: executor.Card{Name: "Scribe"}, WorkDir: filepath.Join(scratch, "work"), Token: "secret",
	}))
	server := httptest.NewServer(e)
	defer server.Close()
	defer e.Close()

	d := orPanic(delegator.Open(delegator.Config{Home: filepath.Join(scratch, "home")}))
	defer d.Close()
	id := orPanic(d.Delegate(ctx, protocol.Request{
		ExecutorURL: server.URL, Token: "secret", Task: protocol.Task{Prompt: "Buy milk"},
		Environment: protocol.Environment{Resources: []protocol.Resource{{Name: "workspace", Source: project}}},
	}))
	lease := orPanic(d.Wait(ctx, id, func(event protocol.Event) {
		if event.Status == protocol.StatusProgress && !strings.HasPrefix(event.Message, "using the transport") {
			fmt.Println(event.Message)
		}
	}))
	fmt.Printf("%s, %s: %s\n", lease.State, lease.Result.Summary, orPanic(os.ReadFile(filepath.Join(project, "note"))))
	// Output:
	// writing
	// completed, noted: Buy milk
}
