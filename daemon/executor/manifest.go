package executor

import (
	"github.com/awcp-mount/awcp-mount/daemon/taskdir"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// describe writes the manifest. It holds the lock, so that no renewal is missed.
func (j *job) describe(grants protocol.Grants, frozen bool) (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	content := protocol.Manifest{DelegationID: j.record.ID, Grants: grants, ExpiresAt: protocol.TimeOf(j.deadline), View: protocol.ViewLive}
	if frozen {
		content.View = protocol.ViewFrozen
	}
	for _, resource := range j.record.Resources {
		content.Resources = append(content.Resources, protocol.ManifestResource{Name: resource.Name, Mode: resource.Mode})
	}
	if j.manifest, err = taskdir.Describe(j.root(), content); err != nil {
		return protocol.ErrorOf(err, protocol.SetupFailed)
	}
	return nil
}

func (j *job) closeManifest() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.manifest.Close()
	j.manifest = nil
}
