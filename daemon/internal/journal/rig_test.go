package journal

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/awcp-mount/awcp-mount/daemon/internal/bundle"
	"github.com/awcp-mount/awcp-mount/daemon/internal/changeset"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// errKilled is the panic that stands for a kill: nothing more reaches the journal or the source.
var errKilled = errors.New("killed")

// A rig is a source, its journal, and a task's way to it.
type rig struct {
	*testing.T
	*Journal
	src    string
	opened *export.Export
	// fuse counts down the instants, just before and just after each mutation, to a kill. Zero is none.
	fuse int
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func newRig(t *testing.T) *rig { return &rig{T: t, src: t.TempDir()} }

func (r *rig) lend() {
	r.open(Config{
		Dir: filepath.Join(r.TempDir(), "journal"), Began: r.tick(), Limit: -1,
		Locate: func(Root) (string, *export.Fork, bool, error) { return r.src, nil, false, nil }, Full: func(string, string) {},
	})
	r.Cleanup(func() { r.must(errors.Join(r.opened.Close(), r.Close())) })
}

func (r *rig) open(config Config) {
	var err error
	r.Journal, err = Open(config)
	r.must(err)
	r.opened, err = r.export(r.Witnesses(protocol.ActorTask))
	r.must(err)
}

func (r *rig) export(journalOf func(Root) witness.Journal) (*export.Export, error) {
	return export.Open(export.Config{StateDir: r.config.Dir + "-state", AsOwner: true, Resources: []export.Resource{
		{Name: "w", Dir: r.src, Journal: mortal{journalOf(Root{Resource: "w"}), r}},
	}})
}

type mortal struct {
	witness.Journal
	rig *rig
}

func (m mortal) instant() {
	if m.rig.fuse--; m.rig.fuse == 0 {
		panic(errKilled)
	}
}

func (m mortal) Begin(mutation *witness.Mutation) error {
	if err := m.Journal.Begin(mutation); err != nil {
		return err
	}
	m.instant()
	return nil
}

func (m mortal) End(after witness.State, err error) {
	m.instant()
	m.Journal.End(after, err)
}

// Sync does nothing, since a kill loses nothing that was written.
func (mortal) Sync() error { return nil }

// survive runs do, and starts afresh from what is on disk if that is killed.
func (r *rig) survive(do func()) (killed bool) {
	defer func() {
		if cause := recover(); cause != nil {
			if killed = true; cause != errKilled { //nolint:errorlint // It is no error chain.
				panic(cause)
			}
			r.Reader.Close()
			r.must(r.opened.Close())
			r.open(r.config)
		}
	}()
	do()
	return false
}

func (r *rig) undo(to string, paths ...string) (undone protocol.Undone) {
	r.Helper()
	request := Undo{To: to, Open: r.export}
	for _, path := range paths {
		request.Filter = append(request.Filter, changeset.Place{Resource: "w", Path: path})
	}
	var err error
	for r.survive(func() { undone, err = r.Undo(request) }) {
	}
	r.must(err)
	return undone
}

func (r *rig) bundle() string {
	reader, err := Read(r.config)
	r.must(err)
	defer reader.Close()
	var content bytes.Buffer
	r.must(bundle.Write(&content, reader.Steps(false)))
	path := filepath.Join(r.TempDir(), "bundle")
	r.must(os.WriteFile(path, content.Bytes(), 0o600))
	return path
}

// A picture has all of a tree that an undo promises, by path.
type picture map[string]string

func (r *rig) picture(root string) picture {
	r.Helper()
	tree, first := picture{}, map[uint64]string{}
	r.must(filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		rel, inode := "."+path[len(root):], info.Sys().(*syscall.Stat_t).Ino
		if first[inode] == "" {
			first[inode] = rel
		}
		target, _ := os.Readlink(path)
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		tree[rel] = fmt.Sprintf("%v %d is %s, %d bytes %.6x %s", info.Mode(), info.ModTime().UnixNano(), first[inode], len(content), sha256.Sum256(content), target)
		return err
	}))
	return tree
}

func (r *rig) shows(what, root string, want picture) {
	r.Helper()
	if diff := cmp.Diff(want, r.picture(root)); diff != "" {
		r.Fatalf("%s, -want +have:\n%s\n%s", what, diff, r.transcript())
	}
}

func (r *rig) transcript() (text string) {
	r.must(Log(r.Context(), r.config, 0, func() bool { return true }, func(e protocol.Entry) error {
		text += fmt.Sprintln(e.Actor, e.Action, e.Path, e.NewPath, e.Text, e.Error)
		return nil
	}))
	return text
}

// tick returns a time that is after all the source's, and no later than any that it will get.
func (r *rig) tick() time.Time {
	for after := time.Now(); ; time.Sleep(time.Millisecond) {
		probe, err := os.Stat(r.TempDir())
		if r.must(err); probe.ModTime().After(after) {
			return probe.ModTime()
		}
	}
}
