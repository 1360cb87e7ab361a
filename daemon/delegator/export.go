package delegator

import (
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// A purpose is what an export is opened for.
type purpose int

const (
	toServe   purpose = iota // what the task sees, under the grants
	toInspect                // the source, under the grants
	toMerge                  // the source, as its owner
)

// openExport takes no journalOf for an export that changes nothing.
func (l *lease) openExport(p purpose, journalOf func(journal.Root) witness.Journal) (*export.Export, error) {
	r := l.snapshot()
	config := export.Config{
		StateDir: l.path(exportDir), MaxWatches: l.delegator.config.MaxWatches,
		MemoryDir: filepath.Join(l.delegator.config.Home, "tracked"), Notice: l.notice, AsOwner: p == toMerge, Approver: approver{l},
	}
	config.Timer = l.delegator.meters.gateTimer
	if p == toMerge { // a paused task's export is still open
		config.StateDir = l.path(ownExportDir)
	}
	for i, resource := range r.Environment.Resources {
		lent := export.Resource{Name: resource.Name, Dir: resource.Source, ReadOnly: r.readOnly(resource), Grants: r.Rules[i]}
		if p == toServe && r.copies(resource) {
			lent.Dir, config.StateDir = l.servedDir(&r, resource), l.path(reviewExportDir)
		} else if err := l.checkStillLent(&r, i); err != nil {
			return nil, err
		}
		if journalOf != nil {
			lent.Journal = journalOf(journal.Root{Resource: resource.Name, Copy: lent.Dir != resource.Source})
		}
		config.Resources = append(config.Resources, lent)
	}
	opened, err := export.Open(config)
	if err != nil {
		return nil, protocol.Errorf(protocol.WorkspaceInvalid, "cannot lend: %v", err).WithHint("check the directory's permissions")
	}
	return opened, nil
}

// checkStillLent refuses a resource whose path leads to another directory by now.
func (l *lease) checkStillLent(r *record, i int) error {
	source := r.Environment.Resources[i].Source
	_, inode, err := l.delegator.checkSource(source)
	if protocol.CodeOf(err) == protocol.WorkspaceNotFound || (err == nil && inode != r.Inodes[i]) {
		return protocol.Errorf(protocol.WorkspaceNotFound, "%q is no longer the directory that was lent", source).WithHint("move that one back, or lend this one")
	}
	return err
}

func treesOf(opened *export.Export, r *record) map[string]archive.Tree {
	trees := map[string]archive.Tree{}
	for _, resource := range r.Environment.Resources {
		trees[resource.Name] = opened.Dir(resource.Name)
	}
	return trees
}
