package gate

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/grant"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func create(g *Gate, name string) confine.Stat {
	file := must(g.OpenWriteAt(name, &wire.Op{Kind: wire.OpMake, Mode: wire.Regular | 0o644}))
	defer file.Close()
	return file.Opened
}

// A fullJournal has no room to save what a removal would destroy.
type fullJournal struct{ witness.Journal }

func (fullJournal) Lock()                      {}
func (fullJournal) Unlock()                    {}
func (fullJournal) Opened(witness.Entry) error { return nil }
func (fullJournal) End(witness.State, error)   {}

func (fullJournal) Begin(m *witness.Mutation) error {
	if m.Op == witness.Remove {
		return syscall.ENOSPC
	}
	return nil
}

func TestAFileThatCouldNotBeRemovedIsStillSynced(t *testing.T) {
	g := must(Open(Config{Root: must(confine.Open(t.TempDir())), LogPath: filepath.Join(t.TempDir(), "intents"), Journal: fullJournal{}}))
	defer g.Close()
	made := create(g, "kept")
	if err := g.ApplyAt("kept", &wire.Op{Kind: wire.OpUnlink}); !errors.Is(err, syscall.ENOSPC) || g.dirty.paths[made.Key] != "kept" {
		t.Errorf("the removal gives %v, and the next sync covers %v", err, g.dirty.paths)
	}
}

// Where the filesystem keeps no birth times, the owner's next file can have the key of one that the task has removed.
func TestARemovedSecretIsNoLongerTheTasks(t *testing.T) {
	dir, state := t.TempDir(), t.TempDir()
	config := Config{LogPath: filepath.Join(state, "intents"), Grant: &grant.Config{
		StateDir: state, MemoryDir: state, Notice: func(protocol.NoticeKind, string) {},
	}}
	reopen := func() *Gate {
		config.Root = must(confine.Open(dir))
		return must(Open(config))
	}
	g := reopen()
	defer func() { g.Close() }()
	made := create(g, ".env")
	entry := must(g.Root.Entry(".env"))
	defer entry.Dir.Close()
	if err := os.Link(filepath.Join(dir, ".env"), filepath.Join(state, "spare")); err != nil {
		t.Fatal(err)
	}
	must(g.Apply(Unnumbered, &wire.Op{Kind: wire.OpUnlink, Name: ".env"}, Subjects{Name: entry, Spared: made.Key}))
	if !g.Grant.Hidden(".env", &made) {
		t.Error("a secret with the same key is shown")
	}
	kept := create(g, "kept.key")
	g.Close()
	if g = reopen(); !g.Grant.Hidden(".env", &made) || g.Grant.Hidden("kept.key", &kept) {
		t.Error("after a restart, it is shown or the task's other secret is not")
	}
}
