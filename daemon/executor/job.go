package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/eventlog"
	"github.com/awcp-mount/awcp-mount/daemon/internal/expiry"
	"github.com/awcp-mount/awcp-mount/fusefs"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	// startLimit is how long an accepted invitation waits for START.
	startLimit = time.Minute

	// drainGrace follows a cancel or an expiry. It ends before the delegator's
	// own, so that the delegator still hears what had to be rescued.
	drainGrace = 4 * time.Second
)

// A record is what is stored of a job.
type record struct {
	ID          string              `json:"id"`
	State       protocol.TaskState  `json:"state"`
	Resources   []protocol.Resource `json:"resources"`
	Retention   protocol.Millis     `json:"retentionMs"`
	StartedAt   protocol.Time       `json:"startedAt,omitzero"`
	CompletedAt protocol.Time       `json:"completedAt,omitzero"`
	Result      *protocol.Result    `json:"result,omitempty"`
	Error       *protocol.Error     `json:"error,omitempty"`
}

// A job is one delegation, from its invitation until it is forgotten.
type job struct {
	executor *Executor
	events   *eventlog.Log

	// These are unset in a job that an earlier process ran.
	invite    *protocol.Invite
	transport *mountTransport
	starts    chan *protocol.Start
	ctx       context.Context // ends, with the reason, when the task must stop
	stop      context.CancelCauseFunc

	mu       sync.Mutex
	record   record
	deadline time.Time
}

func (j *job) snapshot() record {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.record
}

func (j *job) root() string { return filepath.Join(j.executor.config.WorkDir, j.record.ID) }

func (j *job) start(start *protocol.Start) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.record.State.CanBecome(protocol.TaskActive) {
		return fmt.Errorf("the delegation %s is %s, and cannot start", j.record.ID, j.record.State)
	}
	left := cmp.Or(start.Lease.Remaining.Duration(), time.Until(start.Lease.ExpiresAt.Time))
	j.deadline = time.Now().Add(min(left, j.invite.Lease.TTL.Duration()))
	j.record.State, j.record.StartedAt = protocol.TaskActive, protocol.Now()
	j.starts <- start
	return nil
}

func (j *job) expiresAt() time.Time {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.deadline
}

func (j *job) run() {
	defer j.stop(context.Canceled)
	defer j.transport.close()
	select {
	case start := <-j.starts:
		j.finish(j.work(start))
	case <-time.After(startLimit):
		j.finish(nil, protocol.Errorf(protocol.StartExpired, "no START came within %v of the invitation", startLimit))
	case <-j.ctx.Done():
		j.finish(nil, context.Cause(j.ctx))
	}
}

func (j *job) work(start *protocol.Start) (*protocol.Result, error) {
	if time.Until(j.expiresAt()) <= 0 {
		return nil, protocol.Errorf(protocol.StartExpired, "the lease was over before it started").WithHint("compare the two machines' clocks")
	}
	j.executor.workers.Go(func() {
		if expiry.Wait(j.ctx, j.expiresAt) {
			j.stop(protocol.Errorf(protocol.Expired, "the lease expired"))
		}
	})
	// The record is what lets the next start clear up after this process.
	r := j.snapshot()
	if err := j.executor.records.Put(r.ID, &r); err != nil {
		return nil, protocol.ErrorOf(err, protocol.SetupFailed)
	}
	if err := os.Mkdir(j.root(), 0o700); err != nil {
		return nil, protocol.ErrorOf(err, protocol.WorkdirDenied)
	}
	defer j.clear()

	task := j.newTask(start)
	var result protocol.Result
	err := j.transport.setUp(j, task, start.Handle)
	if err == nil {
		j.emit(protocol.Event{Type: protocol.EventStatus, Status: protocol.StatusRunning, Message: "the task has started"})
		result, err = j.executor.config.Run(j.ctx, task)
	}
	if j.ctx.Err() != nil {
		err = context.Cause(j.ctx)
	}
	// Unless it is stopped, a finished task waits for a sleeping delegator as long as its lease lasts.
	grace, cancel := expiry.Grace(j.ctx, drainGrace)
	defer cancel()
	return &result, withLoss(err, j.transport.tearDown(grace))
}

// withLoss adds to a task's own failure, if any, that some of its work was not delivered.
func withLoss(failure, loss error) error {
	if loss == nil {
		return failure
	}
	if failure == nil {
		return protocol.ErrorOf(loss, protocol.TransportError)
	}
	both := *protocol.ErrorOf(failure, protocol.TaskFailed)
	both.Message += ", and " + loss.Error()
	return &both
}

func (j *job) newTask(start *protocol.Start) *Task {
	task := &Task{
		ID: j.record.ID, Task: j.invite.Task, Root: j.root(), Resources: slices.Clone(j.record.Resources),
		Stdout: output{j, protocol.Stdout}, Stderr: output{j, protocol.Stderr},
	}
	if start.Lease.AccessMode == protocol.ReadOnly || j.invite.Lease.AccessMode == protocol.ReadOnly {
		for i := range task.Resources {
			task.Resources[i].Mode = protocol.ReadOnly
		}
	}
	first := slices.IndexFunc(task.Resources, func(r protocol.Resource) bool { return r.Mode == protocol.ReadWrite })
	task.Dir = filepath.Join(task.Root, task.Resources[max(first, 0)].Name)
	return task
}

func (j *job) emit(event protocol.Event) {
	event.DelegationID, event.Timestamp = j.record.ID, protocol.Now()
	j.events.Append(event)
}

// output turns what a task prints into events.
type output struct {
	job    *job
	stream string
}

func (o output) Write(data []byte) (int, error) {
	const maxEvent = 64 << 10
	for part := range slices.Chunk(data, maxEvent) {
		o.job.emit(protocol.Event{Type: protocol.EventOutput, Stream: o.stream, Data: part})
	}
	return len(data), nil
}

// clear removes the job's folder.
func (j *job) clear() {
	var errs []error
	for _, resource := range j.record.Resources {
		errs = append(errs, fusefs.ClearStale(filepath.Join(j.root(), resource.Name)))
	}
	if err := errors.Join(append(errs, removeTree(j.root()))...); err != nil {
		slog.Warn("a task's folder could not be removed", "id", j.record.ID, "error", err)
	}
}

// finish stores the outcome before anyone hears of it.
func (j *job) finish(result *protocol.Result, err error) {
	r := j.snapshot()
	r.State, r.Result, r.CompletedAt = protocol.TaskCompleted, result, protocol.Now()
	if err != nil {
		r.State, r.Result, r.Error = protocol.TaskError, nil, protocol.ErrorOf(err, protocol.TaskFailed)
	}
	if err := j.executor.records.Put(r.ID, &r); err != nil {
		slog.Warn("a task's result could not be stored", "id", r.ID, "error", err)
	}
	j.mu.Lock()
	j.record.State, j.record.Result, j.record.Error, j.record.CompletedAt = r.State, r.Result, r.Error, r.CompletedAt
	j.mu.Unlock()
	j.events.Seal()
}

// follow is the job's httpapi.Follower.
func (j *job) follow(ctx context.Context, after int64, emit func(protocol.Event) error) error {
	if err := j.events.Follow(ctx, after, emit); err != nil {
		return err
	}
	r := j.snapshot()
	return emit(protocol.FinalEvent(r.ID, r.CompletedAt, r.Result, r.Error))
}
