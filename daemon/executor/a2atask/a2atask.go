// Package a2atask lets an A2A agent, written for a2aproject/a2a-go, be an executor's task.
//
// The agent is called in this process, and nothing confines it. It gets one
// message: a text part with the prompt, and another that names the workspace,
// for a model to read. Code finds the same path in the metadata, under WorkspaceKey.
package a2atask

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// WorkspaceKey holds the task's directory, as a string, in the metadata of the request and of its message.
const WorkspaceKey = "awcp.workspace"

const cancelLimit = 2 * time.Second

// New returns a task function that runs agent.
//
// Status messages become progress. Artifacts and the last message become the
// summary. Any ending but completion is an error, a request for input too. When
// the lease ends, Execute's context does and Cancel is called; Execute must then return.
func New(agent a2asrv.AgentExecutor) executor.TaskFunc {
	return func(ctx context.Context, task *executor.Task) (protocol.Result, error) {
		request := newRequest(task)
		stored := a2a.NewSubmittedTask(request, request.Message)
		cancellation := &a2asrv.ExecutorContext{
			TaskID: request.TaskID, ContextID: request.ContextID, StoredTask: stored,
			Metadata: metadata(task), User: request.User, ServiceParams: request.ServiceParams,
		}
		executing, stop := context.WithCancel(ctx)
		var canceller sync.WaitGroup
		defer canceller.Wait()
		defer stop()
		canceller.Go(func() {
			if <-executing.Done(); ctx.Err() != nil {
				_ = contain(func() error { return cancel(ctx, agent, cancellation) }) // the lease ends regardless
			}
		})
		o := outcome{progress: task.Progress, task: *stored}
		err := contain(func() error { return o.follow(agent.Execute(executing, request)) })
		if cleaner, ok := agent.(a2asrv.AgentExecutionCleaner); ok {
			_ = contain(func() error {
				cleaner.Cleanup(context.WithoutCancel(ctx), request, &o.task, err)
				return nil
			})
		}
		if err != nil {
			return protocol.Result{}, err
		}
		return o.result()
	}
}

func metadata(task *executor.Task) map[string]any { return map[string]any{WorkspaceKey: task.Dir} }

func newRequest(task *executor.Task) *a2asrv.ExecutorContext {
	request := &a2asrv.ExecutorContext{
		TaskID: a2a.TaskID(task.ID), ContextID: a2a.NewContextID(), Metadata: metadata(task),
		User: &a2asrv.User{}, ServiceParams: a2asrv.NewServiceParams(nil),
	}
	request.Message = a2a.NewMessageForTask(a2a.MessageRoleUser, request, a2a.NewTextPart(task.Prompt), a2a.NewTextPart("The workspace is "+task.Dir))
	request.Message.Metadata = metadata(task)
	return request
}

func cancel(ctx context.Context, agent a2asrv.AgentExecutor, request *a2asrv.ExecutorContext) error {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelLimit)
	defer stop()
	for _, err := range agent.Cancel(ctx, request) {
		if err != nil {
			return err
		}
	}
	return nil
}

// contain keeps an agent's panic from ending the process, which holds every task's unsent changes.
func contain(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the agent panicked: %v", cause)
		}
	}()
	return call()
}
