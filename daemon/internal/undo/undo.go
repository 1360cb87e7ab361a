// Package undo takes a lease's changes back.
//
// It reads the journal like any reader, and changes the source through a gate like any other actor. It
// works from the states of files and names, and does not reverse each mutation. Its own mutations are
// recorded, so an undo that is cut short is finished by running it again, and a later one can take it back.
package undo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A Request says what to take back.
type Request struct {
	// To and KeepBoth are as in protocol.UndoRequest.
	To       string
	KeepBoth bool
	Filter   changeset.Filter
	// MarkIgnored, if set, says which of the undo's changes are only to be counted.
	MarkIgnored func([]changeset.Change)
	// Open opens the sources as their owner, each with the journal that it is given.
	Open func(func(journal.Root) witness.Journal) (*export.Export, error)
}

// checkpoint returns the one to go back to, unless a newer lease is in the way.
func (r Request) checkpoint(history *journal.Reader) (journal.Checkpoint, error) {
	to, err := history.Find(cmp.Or(strings.TrimSpace(r.To), protocol.CheckpointStart))
	if err != nil || r.KeepBoth {
		return to, err
	}
	return to, checkOrder(history, to, r.Filter)
}

func (r Request) summarize(changes []changeset.Change) protocol.Changes {
	if r.MarkIgnored != nil {
		r.MarkIgnored(changes)
	}
	return changeset.Summarize(changes)
}

// Run brings the sources back to a checkpoint, as far as that overwrites nobody else's work.
// If a newer lease is in the way, it changes nothing and names that lease.
func Run(j *journal.Journal, request Request) (undone protocol.Undone, err error) {
	record, err := j.BeginUndo()
	if err != nil {
		return undone, err
	}
	defer func() { err = errors.Join(err, record.End()) }()
	to, err := request.checkpoint(record.Reader)
	if err != nil {
		return undone, err
	}
	sources, err := request.Open(record.Witness)
	if err != nil {
		return undone, err
	}
	defer func() { err = errors.Join(err, sources.Close()) }()

	var all []*restorer
	for _, root := range record.Sources() {
		all = append(all, newRestorer(record, root, sources.Dir(root.Resource), to))
	}
	if err := restore(record, all, request.Filter); err != nil {
		return undone, err
	}
	undone.Changes = request.summarize(slices.DeleteFunc(record.Changes(), func(c changeset.Change) bool {
		return slices.ContainsFunc(all, func(r *restorer) bool { return r.root.Resource == c.Resource && r.failures[c.Path] != nil })
	}))
	for _, r := range all {
		undone.Left = append(undone.Left, r.leftovers(request)...)
	}
	nameLeases(record.Reader, undone.Left)
	undone.Checkpoint = record.Name
	return undone, nil
}

// restore goes round again if a file has come back to a version of someone else's
// that proves equal to an earlier one, since the way on from there is then open.
func restore(record *journal.Undo, all []*restorer, filter changeset.Filter) error {
	defer func() {
		for _, r := range all {
			r.relock()
		}
	}()
	for goOn := true; ; goOn = false {
		for _, r := range all {
			opened, err := r.align(r.unlock)
			if err != nil {
				return err
			}
			goOn = goOn || opened
		}
		if !goOn {
			return nil
		}
		if err := makePlans(record, all, filter); err != nil {
			return err
		}
		stopped := false
		for _, r := range all {
			r.restoreNames()
			r.restoreFiles()
			r.restoreDirectory(r.top)
			stopped = stopped || (len(r.failures) == 0 && len(r.differences(filter)) > 0)
		}
		if !stopped {
			return nil
		}
	}
}

func makePlans(record *journal.Undo, all []*restorer, filter changeset.Filter) error {
	var paths []string
	matched := map[changeset.Place]bool{}
	for _, r := range all {
		r.plan = r.makePlan(filter)
		paths = append(paths, r.paths()...)
		maps.Copy(matched, r.matched)
	}
	if err := checkMatched(filter, matched); err != nil {
		return err
	}
	if err := record.Planned(paths); err != nil {
		return protocol.ErrorOf(fmt.Errorf("the journal has no room to record the undo: %w", err), protocol.SetupFailed).
			WithHint("free some space under $AWCP_HOME, or undo a few paths at a time")
	}
	return nil
}

func checkMatched(filter changeset.Filter, matched map[changeset.Place]bool) error {
	for _, place := range filter {
		if place.Path != "." && !matched[place] {
			return protocol.Errorf(protocol.NotFound, "the lease changed nothing at %q", place.Path).WithHint("\"awcp-mount diff --stat ID\" lists what it changed")
		}
	}
	return nil
}
