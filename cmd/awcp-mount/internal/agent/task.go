package agent

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Around returns a task function that prompts the agent which run starts, and reads its output.
func (p *Preset) Around(run executor.TaskFunc) executor.TaskFunc {
	return func(ctx context.Context, task *executor.Task) (protocol.Result, error) {
		transcript, inner := p.Transcript(task.Progress, task.Stderr), *task
		inner.Prompt, inner.Stdout = Prompt(task), transcript
		_, err := run(ctx, &inner)
		return transcript.Conclude(err)
	}
}

// Prompt puts together all that an agent is told. It reads only the task's text, Root, Dir and Resources.
func Prompt(task *executor.Task) string {
	text := task.Prompt + "\n\nThe working directory is lent to you for this task; the file $AWCP_MANIFEST has the terms. Your last message goes to its owner as the summary.\n" +
		"To keep the owner informed, run `awcp-mount report --intent TEXT` before a step (also --reasoning TEXT, --progress 0..1, --confidence 0..1) " +
		"and `awcp-mount report --checkpoint NAME` after one; it prints any notes from the owner. " +
		"If only the owner can decide something, `awcp-mount ask QUESTION` waits for the answer and prints it.\n"
	for _, resource := range task.Resources {
		if path := filepath.Join(task.Root, resource.Name); path != task.Dir {
			text += fmt.Sprintf("Also lent (%s): %s\n", resource.Mode, path)
		}
	}
	return text
}
