// Package taskdir looks after the folder that holds a task's resources. The
// task can write there, so nothing in it is trusted.
package taskdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	manifestVersion = "1"

	manifestName = "manifest.json"
	draftName    = ".manifest.draft"
)

// Own returns the folder in root for what belongs to no resource. No resource can have its name.
func Own(root string) string { return filepath.Join(root, ".awcp") }

// ManifestPath returns where the task in root finds its manifest.
func ManifestPath(root string) string { return filepath.Join(Own(root), manifestName) }

// Terms are what a task's manifest tells it from the start.
type Terms struct {
	ID        string
	Resources []protocol.Resource
	Grants    protocol.Grants
	Frozen    bool
	Expiry    time.Time
}

// A manifest is a task's manifest on disk.
type manifest struct {
	// dir stays open, so that a link which the task puts in its place leads no write astray.
	dir *os.Root

	mu      sync.Mutex
	content protocol.Manifest
}

// describe makes Own(root) afresh, with the manifest in it.
func describe(root string, terms Terms) (*manifest, error) {
	m := &manifest{content: protocol.Manifest{
		Version: manifestVersion, DelegationID: terms.ID, Grants: terms.Grants, ExpiresAt: protocol.TimeOf(terms.Expiry), View: protocol.ViewLive,
	}}
	if terms.Frozen {
		m.content.View = protocol.ViewFrozen
	}
	for _, resource := range terms.Resources {
		m.content.Resources = append(m.content.Resources, protocol.ManifestResource{Name: resource.Name, Mode: resource.Mode})
	}
	// An archive may have brought something of that name.
	err := errors.Join(Remove(Own(root)), os.Mkdir(Own(root), 0o700))
	if err == nil {
		m.dir, err = os.OpenRoot(Own(root))
	}
	if err == nil {
		if err = m.write(); err != nil {
			_ = m.dir.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("write the task's manifest: %w", err)
	}
	return m, nil
}

// Renew records a new expiry, if it can: a task that spoils its own manifest still keeps its lease.
func (m *manifest) Renew(expiry time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.content.ExpiresAt = protocol.TimeOf(expiry)
	_ = m.write()
}

// Place records where the task finds each resource, by its name, and what else it can reach.
func (m *manifest) Place(paths map[string]string, sandbox *protocol.Confinement) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, resource := range m.content.Resources {
		m.content.Resources[i].Path = paths[resource.Name]
	}
	m.content.Sandbox = sandbox
	_ = m.write()
}

func (m *manifest) note(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.content.Notes = append(m.content.Notes, text)
	_ = m.write()
}

func (m *manifest) write() error {
	text, err := json.MarshalIndent(m.content, "", "  ")
	if err != nil {
		return err
	}
	_ = m.dir.Remove(draftName)
	draft, err := m.dir.OpenFile(draftName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = draft.Write(append(text, '\n'))
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return m.dir.Rename(draftName, manifestName)
}
