package task_test

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/awcp-mount/awcp-mount/daemon/delegator"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/daemon/task"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestMain(m *testing.M) {
	task.Main()
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAProgramOfOnesOwnRunsTasksInTheSandbox(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	source, outside := must(filepath.EvalSymlinks(t.TempDir())), t.TempDir()
	runner := must(task.New(task.Config{Home: t.TempDir(), Command: []string{"sh", "-e"}, Sandbox: task.Sandbox{Env: []string{"GREETING=hello"}}}))
	if err := runner.Check(t.Context()); err != nil {
		testenv.Skip(t, err.Error())
	}
	e := must(executor.New(executor.Config{Run: runner.Run, Sandbox: runner.Profile(), WorkDir: t.TempDir(), NoAuth: true}))
	server := httptest.NewServer(e)
	defer server.Close()
	defer e.Close()
	d := must(delegator.Open(delegator.Config{Home: t.TempDir()}))
	defer d.Close()

	id := must(d.Delegate(context.Background(), protocol.Request{
		ExecutorURL: server.URL, Transport: protocol.Archive, Environment: protocol.Environment{Resources: []protocol.Resource{{Name: "workspace", Source: source}}},
		Task: protocol.Task{Prompt: "if ls " + outside + "; then exit 1; fi; echo $GREETING > made; echo done"},
	}))
	lease := must(d.Wait(t.Context(), id, nil))
	if made, _ := os.ReadFile(filepath.Join(source, "made")); lease.Error != nil || lease.Result.Summary != "done" || string(made) != "hello\n" {
		t.Errorf("the lease is %+v, and has made %q", lease, made)
	}
}
