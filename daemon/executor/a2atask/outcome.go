package a2atask

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/awcp-mount/awcp-mount/protocol"
)

const maxSummary = 256 << 10

// An outcome is the task that an agent's events add up to. It never alters an event, which the agent may share.
type outcome struct {
	progress func(message string)
	task     a2a.Task
}

// failures has the states, other than completion, after which nothing more will come.
var failures = map[a2a.TaskState]struct{ what, hint string }{
	a2a.TaskStateFailed:        {"failed", ""},
	a2a.TaskStateRejected:      {"rejected the task", ""},
	a2a.TaskStateCanceled:      {"cancelled the task", ""},
	a2a.TaskStateInputRequired: {"needs more input", "delegate again, with the answer in the prompt"},
	a2a.TaskStateAuthRequired:  {"needs authorization", "give it credentials on the executor's machine"},
}

func (o *outcome) follow(events iter.Seq2[a2a.Event, error]) error {
	for event, err := range events {
		if err != nil {
			return err
		}
		switch event := event.(type) {
		case *a2a.Message:
			o.setStatus(a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: event})
		case *a2a.Task:
			for _, artifact := range event.Artifacts {
				o.setArtifact(*artifact, false)
			}
			o.setStatus(event.Status)
		case *a2a.TaskStatusUpdateEvent:
			o.setStatus(event.Status)
		case *a2a.TaskArtifactUpdateEvent:
			o.setArtifact(*event.Artifact, event.Append)
		}
		if o.ended() {
			break
		}
	}
	return nil
}

func (o *outcome) ended() bool {
	_, failed := failures[o.task.Status.State]
	return failed || o.task.Status.State == a2a.TaskStateCompleted
}

func (o *outcome) setStatus(status a2a.TaskStatus) {
	if o.task.Status = status; !o.ended() && o.said() != "" {
		o.progress(o.said())
	}
}

func (o *outcome) setArtifact(artifact a2a.Artifact, appended bool) {
	artifact.Parts = slices.Clone(artifact.Parts)
	switch i := slices.IndexFunc(o.task.Artifacts, func(a *a2a.Artifact) bool { return a.ID == artifact.ID }); {
	case i < 0:
		o.task.Artifacts = append(o.task.Artifacts, &artifact)
	case appended:
		o.task.Artifacts[i].Parts = append(o.task.Artifacts[i].Parts, artifact.Parts...)
	default:
		o.task.Artifacts[i] = &artifact
	}
}

func (o *outcome) said() string {
	if o.task.Status.Message == nil {
		return ""
	}
	return text(o.task.Status.Message.Parts)
}

func (o *outcome) result() (protocol.Result, error) {
	if failure, failed := failures[o.task.Status.State]; failed {
		return protocol.Result{}, protocol.Errorf(protocol.TaskFailed, "the agent %s: %.1000s", failure.what, cmp.Or(o.said(), "it gave no reason")).WithHint(failure.hint)
	}
	if !o.ended() {
		return protocol.Result{}, protocol.Errorf(protocol.TaskFailed, "the agent stopped without a final state").WithHint("check its work")
	}
	summary := ""
	for _, artifact := range o.task.Artifacts {
		summary += text(artifact.Parts) + "\n\n"
	}
	if summary = strings.TrimSpace(summary + o.said()); len(summary) > maxSummary {
		summary = strings.ToValidUTF8(summary[:maxSummary], "") + "…"
	}
	return protocol.Result{Summary: summary}, nil
}

// text only names a file, since files travel in the workspace.
func text(parts a2a.ContentParts) string {
	var all strings.Builder
	for _, part := range parts {
		switch {
		case part.Data() != nil:
			data, _ := json.Marshal(part.Data())
			all.Write(data)
		case part.URL() != "" || part.Raw() != nil:
			all.WriteString("[" + cmp.Or(string(part.URL()), part.Filename, "a file") + "]")
		default:
			all.WriteString(part.Text())
		}
	}
	return all.String()
}
