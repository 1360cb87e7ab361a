package process

import (
	"context"
	"io"
	"strings"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/sandbox"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	maxSummary   = 256 << 10
	maxComplaint = 1 << 10
)

// Task returns a task function that gives argv the prompt on standard input,
// and takes its standard output as the summary. box may be nil.
func Task(argv []string, box *sandbox.Sandbox) executor.TaskFunc {
	return func(ctx context.Context, task *executor.Task) (protocol.Result, error) {
		summary, complaint := &tail{limit: maxSummary}, &tail{limit: maxComplaint}
		command := Command{
			Argv: argv, Root: task.Root, Dir: task.Dir, Sandbox: box, Denied: task.Denied, OnPause: task.OnPause,
			Env: []string{"AWCP_DELEGATION_ID=" + task.ID}, ForeignOwner: task.ForeignOwner, Frozen: task.Frozen,
			Stdin: strings.NewReader(task.Prompt), Stdout: io.MultiWriter(task.Stdout, summary), Stderr: io.MultiWriter(task.Stderr, complaint),
		}
		status, err := command.Run(ctx)
		if err == nil && status != 0 {
			failure := Failure(status)
			if text := complaint.String(); text != "" {
				failure.Message += ": " + text[strings.LastIndexByte(text, '\n')+1:]
			}
			err = failure
		}
		return protocol.Result{Summary: summary.String()}, err
	}
}

// Failure describes an exit status other than zero.
func Failure(status int) *protocol.Error {
	return protocol.Errorf(protocol.TaskFailed, "the command exited with status %d", status)
}

// A tail keeps the end of what is written to it.
type tail struct {
	limit int
	data  []byte
}

func (t *tail) Write(data []byte) (int, error) {
	if t.data = append(t.data, data...); len(t.data) > 2*t.limit {
		t.data = append(t.data[:0], t.data[len(t.data)-t.limit-1:]...)
	}
	return len(data), nil
}

func (t *tail) String() string {
	text := string(t.data)
	if len(text) > t.limit {
		text = "…" + text[len(text)-t.limit:]
	}
	return strings.TrimSpace(strings.ToValidUTF8(text, "\ufffd"))
}
