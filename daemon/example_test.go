package daemon_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/daemon/delegator"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// takeNote is a task function: it writes its prompt to a file in the workspace.
func takeNote(_ context.Context, task *executor.Task) (protocol.Result, error) {
	fmt.Fprintln(task.Stdout, "writing")
	err := os.WriteFile(filepath.Join(task.Dir, "note"), []byte(task.Prompt), 0o644)
	return protocol.Result{Summary: "noted"}, err
}

// An executor is an http.Handler around a task function, and a delegator lends it a directory.
func Example() {
	ctx, scratch, project := context.Background(), orPanic(os.MkdirTemp("", "")), orPanic(os.MkdirTemp("", ""))
	defer os.RemoveAll(scratch)
	defer os.RemoveAll(project)

	e := orPanic(executor.New(executor.Config{
		Run: takeNote, WorkDir: filepath.Join(scratch, "work"), Token: "secret",
		Admit: func(_ context.Context, invite *protocol.Invite) error {
			if strings.TrimSpace(invite.Task.Prompt) == "" {
				return errors.New("there is nothing to note")
			}
			return nil
		},
	}))
	server := httptest.NewServer(e)
	defer server.Close()
	defer e.Close()

	d := orPanic(delegator.Open(delegator.Config{
		Home: filepath.Join(scratch, "home"),
		Admit: func(_ context.Context, proposed protocol.Delegation) error {
			if proposed.LeaseConfig.TTL > 600 {
				return errors.New("ten minutes at most")
			}
			return nil
		},
	}))
	defer d.Close()

	request := protocol.Request{
		ExecutorURL: server.URL, Token: "secret",
		Environment: protocol.Environment{Resources: []protocol.Resource{{Name: "workspace", Source: project}}},
	}
	_, err := d.Delegate(ctx, request)
	fmt.Println("the delegator says:", err)
	request.TTL = 60
	_, err = d.Delegate(ctx, request)
	fmt.Println("the executor says:", err)

	request.Task.Prompt = "Buy milk"
	lease := orPanic(d.Wait(ctx, orPanic(d.Delegate(ctx, request)), nil))
	fmt.Printf("%s, %s: %s\n", lease.State, lease.Result.Summary, orPanic(os.ReadFile(filepath.Join(project, "note"))))
	// Output:
	// the delegator says: ten minutes at most
	// the executor says: there is nothing to note
	// completed, noted: Buy milk
}

// A client calls the daemon of a home, and follows a task's events.
func Example_client() {
	home, project := orPanic(os.MkdirTemp("", "")), orPanic(os.MkdirTemp("", ""))
	defer os.RemoveAll(home)
	defer os.RemoveAll(project)

	// These two stand for "awcp-mount executor" and "awcp-mount daemon".
	ctx, stop := context.WithCancel(context.Background())
	urls, stopped := make(chan string), make(chan error)
	go func() {
		stopped <- daemon.ServeExecutor(ctx, daemon.ExecutorOptions{
			Home: home, Listen: "127.0.0.1:0", Config: executor.Config{Run: takeNote}, Ready: func(url, _ string) { urls <- url },
		})
	}()
	peer := <-urls
	go func() {
		stopped <- daemon.ServeDelegator(ctx, daemon.DelegatorOptions{Config: delegator.Config{Home: home}, Ready: func(url string) { urls <- url }})
	}()
	<-urls

	c := orPanic(client.New(home, "")) // with the path of awcp-mount, it would start the daemon itself
	id := orPanic(c.Delegate(ctx, protocol.Request{
		ExecutorURL: peer, Task: protocol.Task{Prompt: "Buy milk"},
		Environment: protocol.Environment{Resources: []protocol.Resource{{Name: "workspace", Source: project}}},
	}))
	lease := orPanic(c.Wait(ctx, id, func(event protocol.Event) {
		if event.Type == protocol.EventOutput {
			fmt.Printf("%s: %s", event.Stream, event.Data)
		}
	}))
	stop()
	fmt.Println(lease.State, errors.Join(<-stopped, <-stopped))
	// Output:
	// stdout: writing
	// completed <nil>
}
