package local

import (
	"fmt"
	"os"
	"strings"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/agent"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/process"
	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/sandbox"
	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A Job is what Run runs.
type Job struct {
	command process.Command
	// transcript is nil for a command that has this process's streams.
	transcript *agent.Transcript
}

// Command returns a job that has this process's streams. box may be nil.
func Command(argv []string, box *sandbox.Sandbox) *Job {
	return &Job{command: process.Command{Argv: argv, Sandbox: box, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}}
}

// Task returns a job in which an agent does one task. It shows the progress, and then the summary.
func Task(argv []string, box *sandbox.Sandbox, preset *agent.Preset, prompt string) *Job {
	j := Command(argv, box)
	j.transcript = preset.Transcript(func(message string) { display.Notice("awcp-mount: %s", message) }, display.Filtered(os.Stderr))
	j.command.Stdin = strings.NewReader(agent.Prompt(&executor.Task{Task: protocol.Task{Prompt: prompt}}))
	j.command.Stdout = j.transcript
	return j
}

// conclude returns the lease's outcome and the status to exit with, which is not zero if an agent says that it failed.
func (j *Job) conclude(status int) (protocol.Outcome, int) {
	var failure error
	if status != 0 {
		failure = process.Failure(status)
	}
	if j.transcript == nil {
		return protocol.Outcome{Summary: "the command exited with status 0", Error: protocol.ErrorOf(failure, protocol.TaskFailed)}, status
	}
	result, failure := j.transcript.Conclude(failure)
	if failure != nil {
		display.Notice("awcp-mount: %v", failure)
		return protocol.Outcome{Error: protocol.ErrorOf(failure, protocol.TaskFailed)}, max(status, 1)
	}
	fmt.Fprintln(display.Filtered(os.Stdout), result.Summary)
	return protocol.Outcome{Summary: result.Summary}, 0
}
