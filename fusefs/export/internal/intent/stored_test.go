package intent

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

func TestVersion1StillOpens(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	made, key, none := wire.ID{Ino: wire.MadeInodes + 1}, wire.ID{Ino: 12, Gen: 35}, map[wire.ID]wire.ID{}
	want := map[wire.SessionID]*State{
		{1}: {
			Applied: 2, Durable: 1, Doubt: &Intent{Seq: 3, Kind: wire.OpWrite, At: 1e18, Key: key, Size: 4096},
			Failures: []Outcome{{Seq: 2, Errno: "EEXIST"}}, keys: map[wire.ID]wire.ID{made: key}, ids: map[wire.ID]wire.ID{key: made},
		},
		{2}: {Halt: &Halt{Seq: 7, Epoch: 1, Errno: "ENOSPC"}, Rebooted: true, keys: none, ids: none},
		// A third session has ended.
	}
	// Opening rewrites the log, so the second round reads today's format.
	for range 2 {
		log, err := Open(filepath.Join(dir, "intents"), "boot")
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, maps.Collect(log.Sessions()), cmp.AllowUnexported(State{})); diff != "" {
			t.Error(diff)
		}
		log.Close()
	}
}
