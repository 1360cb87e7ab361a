package workspace

import (
	"slices"

	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// layout is that of new records. With 0, a review has a whole copy and no fork.
const layout = 2

// A Record is the part of a lease's that is shown, and the part that its workspace owns.
type Record struct {
	protocol.Delegation
	Layout     int             `json:"layout,omitempty"`
	Limits     protocol.Limits `json:"limits,omitzero"`
	MaxJournal int64           `json:"maxJournal,omitempty"`
	// Seal is where the journal had come to when the lease ended, or was last applied or undone.
	Seal protocol.Seal `json:"seal,omitzero"`

	// These have an element for each that Lent returns. Records of layout 0 have no Marks.
	// Rules are its grants, with those of its rules file as it was at the start.
	Rules  []protocol.Grants `json:"rules"`
	Inodes []uint64          `json:"inodes"`
	Marks  []marks           `json:"marks,omitempty"`

	// Undone is how far the last undo, at UndoneAt, left the work undone. It is empty if it left all of it standing.
	Undone   protocol.Work `json:"undone,omitempty"`
	UndoneAt protocol.Time `json:"undoneAt,omitzero"`

	// Native is set if the executor knows our additions to the protocol.
	Native bool `json:"native,omitempty"`
	// Results counts those that a packed workspace has received. Each round's holds the work of all rounds so far.
	Results int `json:"results,omitempty"`

	// AppliedTo is the branch that work was put on, in place of the working tree.
	AppliedTo string `json:"appliedTo,omitempty"`

	staging
	// Unstaged is set, in layout 0, from when a review's copy was whole until it was packed.
	Unstaged bool `json:"unstaged,omitempty"`
}

// staging is how far a staged change set has come.
type staging struct {
	// Vetted is set once Refused holds the changes that the grants forbid.
	Vetted  bool      `json:"vetted,omitempty"`
	Refused positions `json:"refused,omitempty"`
	// Applying holds the changes that are being applied, and Applied those that have been.
	Applying positions `json:"applying,omitempty"`
	Applied  positions `json:"applied,omitempty"`
	// Holds are the changes that wait to be released, and Releasing those of them that are being applied.
	Holds     holds     `json:"holds,omitempty"`
	Releasing positions `json:"releasing,omitempty"`
	// Passed holds the configs among them whose harmless keys have been applied.
	Passed positions `json:"passed,omitempty"`
	// Branch is where Applying is going, if not to the working tree.
	Branch string `json:"applyingTo,omitempty"`
}

// positions are places in a change set, in rising order. Unlike a path, they survive JSON.
type positions []int

func (p positions) has(i int) bool {
	_, found := slices.BinarySearch(p, i)
	return found
}

func (p positions) with(more positions) positions {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(p, more))))
}

// NewRecord checks the resources of a lease, which must lie apart from home, and reads their rules.
func NewRecord(home string, lease protocol.Delegation) (Record, error) {
	r := Record{Delegation: lease, Layout: layout}
	for i, resource := range r.Environment.Resources {
		found, err := findSource(home, resource.Source)
		if err != nil {
			return r, err
		}
		rules, err := export.ReadGrants(found.path, lease.Grants)
		if err != nil {
			return r, protocol.ErrorOf(err, protocol.InvalidRequest)
		}
		r.Environment.Resources[i].Source = found.path
		r.Inodes, r.Marks, r.Rules = append(r.Inodes, found.inode), append(r.Marks, marksOf(found)), append(r.Rules, rules)
	}
	if len(r.Rules) == 1 {
		r.Grants = r.Rules[0]
	}
	if len(r.Rules) > 0 {
		r.addGit(home)
	}
	return r, nil
}

// ReadOnly reports whether the task may not change a resource.
func (r *Record) ReadOnly(resource protocol.Resource) bool {
	return resource.Mode != protocol.ReadWrite || (r.ActiveLease != nil && r.ActiveLease.AccessMode != protocol.ReadWrite)
}

// Packed reports whether the task's work arrives all at once, at its end.
func (r *Record) Packed() bool { return r.Transport.Packed() }

// Shown returns the lease as its owner is told of it.
func (r *Record) Shown() protocol.Delegation {
	shown := r.Delegation
	shown.Work, shown.Revision = r.work(), r.Seal.Records
	if r.CurrentRound > 0 && !r.State.Final() { // a round's result cannot be applied yet
		shown.Work, shown.Snapshots = "", nil
	}
	return shown
}

// StillOpen refuses what only a lease that has ended allows.
func (r *Record) StillOpen() error {
	hint := "wait for it, or cancel it"
	if r.Idle() {
		hint = "run \"awcp-mount close " + r.ID + "\" first"
	}
	return protocol.Errorf(protocol.InvalidRequest, "the lease %s is still %s", r.ID, r.State).WithHint(hint)
}

func (r *Record) work() protocol.Work {
	if len(r.Snapshots) == 0 {
		return r.Undone
	}
	switch s := r.Snapshots[0]; {
	case r.Undone != "" && s.AppliedAt.After(r.UndoneAt.Time):
		return protocol.WorkPartlyUndone
	case r.Undone != "" && !r.Staged():
		return r.Undone
	case s.Status == protocol.SnapshotSuperseded:
		return protocol.WorkSuperseded
	case r.Pending() && len(r.ContinuedIn) > 0:
		return protocol.WorkContinued
	case len(s.Conflicts) > 0:
		return protocol.WorkConflicted
	case r.Pending() && s.RestApplied:
		return protocol.WorkHeld
	case r.Live():
		return ""
	case s.AppliedCount > 0:
		return protocol.WorkPartlyApplied
	case r.Pending():
		return protocol.WorkStaged
	default:
		return protocol.Work(s.Status)
	}
}

// Folders returns the writable sources, or all if none is.
func (r *Record) Folders() []string {
	var all, writable []string
	for _, resource := range r.Environment.Resources {
		if all = append(all, resource.Source); resource.Mode == protocol.ReadWrite {
			writable = append(writable, resource.Source)
		}
	}
	if len(writable) == 0 {
		return all
	}
	return writable
}

func (r *Record) index(resource string) int {
	return slices.IndexFunc(r.Lent(), func(lent protocol.Resource) bool { return lent.Name == resource })
}

// SourceOf returns the directory of a resource.
func (r *Record) SourceOf(resource string) string {
	return r.Lent()[r.index(resource)].Source
}

func (r *Record) source(i int) export.Resource {
	resource := r.Lent()[i]
	return export.Resource{Name: resource.Name, Dir: resource.Source, ReadOnly: r.ReadOnly(resource), Grants: r.Rules[i]}
}
