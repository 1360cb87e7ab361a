package executor

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/awcp-mount/awcp-mount/protocol"
)

func (j *job) emit(event protocol.Event) {
	event.DelegationID, event.Timestamp = j.record.ID, protocol.Now()
	j.events.Append(event)
}

func (j *job) progress(message string) {
	j.emit(protocol.Event{Type: protocol.EventStatus, Status: protocol.StatusProgress, Message: fmt.Sprintf("%.4000s", message)})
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

// follow is the job's httpapi.Follower.
func (j *job) follow(ctx context.Context, after int64, emit func(protocol.Event) error) error {
	if err := j.events.Follow(ctx, after, emit); err != nil {
		return err
	}
	r := j.snapshot()
	final := protocol.FinalEvent(r.ID, r.CompletedAt, r.Result, r.Error)
	if snapshot := r.snapshotEvent(); snapshot != nil {
		if info, err := os.Stat(j.executor.statePath(r.ID, snapshotFile)); err == nil && r.Streamed {
			snapshot.Size = info.Size()
		}
		if err := emit(*snapshot); err != nil {
			return err
		}
		if r.Error == nil {
			final.SnapshotIDs, final.RecommendedSnapshotID = []string{snapshot.SnapshotID}, snapshot.SnapshotID
		}
	}
	return emit(final)
}
