package daemon

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/executor"
	"github.com/awcp-mount/awcp-mount/daemon/internal/bridge"
	"github.com/awcp-mount/awcp-mount/daemon/internal/paths"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A result is rescued once it has waited through a whole rescueEvery. Most are fetched before.
const rescueEvery = 2 * time.Second

func (j *job) rescueDir() string { return bridge.RescuedJobDir(j.Home, j.Name) }

// transient reports whether the job's folder is on a node's own disk, which may be wiped with the job, and which other nodes do not see.
func (j *job) transient() bool { return !paths.Within(j.workDir(), j.Home) }

// rescueResult copies a result that waits to be fetched into the home, since a job may be killed without
// warning. It is done at the latest once the executor is closed.
func (j *job) rescueResult(closed <-chan struct{}) {
	if !j.transient() || executor.HasResults(j.rescueDir()) {
		return
	}
	for waiting, last := false, false; !last; {
		select {
		case <-time.After(rescueEvery):
		case <-closed:
			waiting, last = true, true
		}
		e := j.executor.Load()
		if e == nil || j.dismissed.Err() != nil || !j.transient() { // the first hello may have told of a volume
			continue
		}
		if _, finished := e.Tasks(); finished == 0 || !waiting {
			waiting = finished > 0
			continue
		}
		err := executor.CopyResults(j.rescueDir(), j.dir)
		if err != nil {
			slog.Warn("the result is only on this node, as it cannot be copied to the home", "dir", j.dir, "error", err)
		}
		return
	}
}

func (j *job) hasResults() bool {
	return executor.HasResults(j.workDir()) || executor.HasResults(j.rescueDir())
}

// takeOverResult prepares an executor that runs nothing, and serves what a job that has ended has left.
func (j *job) takeOverResult(protocol.Program) (config executor.Config, _ string, err error) {
	if !executor.HasResults(j.dir) && executor.HasResults(j.rescueDir()) {
		err = executor.CopyResults(j.dir, j.rescueDir())
	}
	config.Run = func(context.Context, *executor.Task) (protocol.Result, error) {
		return protocol.Result{}, errors.New("the job has ended")
	}
	return config, "", err
}
