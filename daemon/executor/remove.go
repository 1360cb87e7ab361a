package executor

import (
	"errors"
	"log/slog"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/daemon/executor/taskdir"
	"github.com/awcp-mount/awcp-mount/fusefs"
)

// clear removes the job's folder.
func (j *job) clear() {
	if j.keep {
		return
	}
	var errs []error
	for _, resource := range j.record.Resources {
		errs = append(errs, fusefs.ClearStale(filepath.Join(j.root(), resource.Name)))
	}
	if err := errors.Join(append(errs, taskdir.Remove(j.root()))...); err != nil {
		slog.Warn("a task's folder could not be removed", "id", j.record.ID, "error", err)
	}
}
