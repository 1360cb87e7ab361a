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

// A Manifest is a task's manifest on disk.
type Manifest struct {
	// dir stays open, so that a link which the task puts in its place leads no write astray.
	dir *os.Root

	mu      sync.Mutex
	content protocol.Manifest
}

// Describe makes Own(root) afresh, with the manifest in it. The task must not have started.
func Describe(root string, content protocol.Manifest) (*Manifest, error) {
	content.Version = manifestVersion
	m := &Manifest{content: content}
	// An archive may have brought something of that name.
	err := errors.Join(Remove(Own(root)), os.Mkdir(Own(root), 0o700))
	if err == nil {
		m.dir, err = os.OpenRoot(Own(root))
	}
	if err == nil {
		if err = m.write(); err != nil {
			m.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("write the task's manifest: %w", err)
	}
	return m, nil
}

// Renew records a new expiry, if it can: a task that spoils its own manifest still keeps its lease.
func (m *Manifest) Renew(expiry time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.content.ExpiresAt = protocol.TimeOf(expiry)
	_ = m.write()
}

// Place records where the task finds each resource, by its name, and what else it can reach.
func (m *Manifest) Place(paths map[string]string, sandbox *protocol.Confinement) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, resource := range m.content.Resources {
		m.content.Resources[i].Path = paths[resource.Name]
	}
	m.content.Sandbox = sandbox
	_ = m.write()
}

func (m *Manifest) note(text string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.content.Notes = append(m.content.Notes, text)
	_ = m.write()
}

// Close leaves the file in place.
func (m *Manifest) Close() { _ = m.dir.Close() }

func (m *Manifest) write() error {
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
