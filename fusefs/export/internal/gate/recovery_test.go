package gate_test

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/gate"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

var session = wire.SessionID{1}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	check(t, err)
	return strings.Join(strings.Fields(string(output)), " ")
}

// applyOnce opens the gate, applies op to the files "a" and "b", and closes it.
func applyOnce(t *testing.T, dir, log string, op wire.Op) error {
	t.Helper()
	root, err := confine.Open(dir)
	if err != nil {
		panic(err)
	}
	g, err := gate.Open(gate.Config{Root: root, LogPath: log})
	check(t, err)
	defer g.Close()
	entry := func(name string) confine.Entry {
		found, err := g.Root.Entry(name)
		check(t, err)
		t.Cleanup(found.Dir.Close)
		return found
	}
	at := gate.Subjects{File: entry("a")}
	if op.Name != "" {
		at.Name = entry(op.Name)
	}
	if op.NewName != "" {
		at.NewName = entry(op.NewName)
	}
	if op.Kind == wire.OpWrite {
		at.Open, err = g.OpenWrite(at.File)
		check(t, err)
		defer at.Open.Close()
	}
	op.Seq, op.Size = 1, int64(len(op.Data))
	_, err = g.Apply(session, &op, at)
	return err
}

// tearLastRecord leaves the log as a kill in the middle of writing its last record would.
func tearLastRecord(t *testing.T, log string) {
	t.Helper()
	content, err := os.ReadFile(log)
	check(t, err)
	last := 0
	for next := strings.IndexByte(string(content), '\n') + 1; next < len(content); next += 8 + int(binary.BigEndian.Uint32(content[next:])) {
		last = next
	}
	check(t, os.Truncate(log, int64(last+10)))
}

// The delegator dies after logging an op's intent. undo takes back the part of the op that it did not get to.
func TestAnOpInDoubtHappensOnce(t *testing.T) {
	appendOp := wire.Op{Kind: wire.OpWrite, Flags: wire.Append, Data: []byte("123")}
	exchange := wire.Op{Kind: wire.OpRename, Flags: wire.Exchange, Name: "a", NewName: "b"}
	lock := wire.Op{Kind: wire.OpMake, Flags: wire.Exclusive, Name: "c", Mode: wire.Regular | 0o644}
	for name, c := range map[string]struct {
		op         wire.Op
		undo, want string
		refused    bool
	}{
		"append done":      {op: appendOp, want: "a=A123 b=B"},
		"append half done": {op: appendOp, undo: "truncate -s 2 a", want: "a=A123 b=B"},
		"append not begun": {op: appendOp, undo: "truncate -s 1 a", want: "a=A123 b=B"},
		"owner appended":   {op: appendOp, undo: "truncate -s 1 a; printf xyz >> a", want: "a=Axyz123 b=B"},
		"exchange done":    {op: exchange, want: "a=B b=A"},
		"exchange undone":  {op: exchange, undo: "mv a c; mv b a; mv c b", want: "a=B b=A"},
		"rename done":      {op: wire.Op{Kind: wire.OpRename, Name: "a", NewName: "b"}, want: "b=A"},
		"link done":        {op: wire.Op{Kind: wire.OpLink, Name: "c"}, want: "a=A b=B c=A"},
		"lock taken":       {op: lock, want: "a=A b=B c="},
		"lock not taken":   {op: lock, undo: "rm c", want: "a=A b=B c="},
		"owner took lock":  {op: lock, undo: "rm c; printf owner > c", want: "a=A b=B c=owner", refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir, log := t.TempDir(), filepath.Join(t.TempDir(), "intents")
			shell(t, dir, "printf A > a; printf B > b")
			check(t, applyOnce(t, dir, log, c.op))
			tearLastRecord(t, log)
			shell(t, dir, c.undo)
			if err := applyOnce(t, dir, log, c.op); (err != nil) != c.refused {
				t.Errorf("the second try gives %v", err)
			}
			if got := shell(t, dir, `for f in *; do echo "$f=$(cat $f)"; done`); got != c.want {
				t.Errorf("the source has %q, want %q", got, c.want)
			}
		})
	}
}

func TestAPowerCutHaltsWhatWasNotDurable(t *testing.T) {
	dir, log := t.TempDir(), filepath.Join(t.TempDir(), "intents")
	check(t, applyOnce(t, dir, log, wire.Op{Kind: wire.OpMake, Name: "c", Mode: wire.Directory | 0o755}))
	content, err := os.ReadFile(log)
	check(t, err)
	_, records, _ := strings.Cut(string(content), "\n")
	check(t, os.WriteFile(log, []byte("awcp-intents 1 an-earlier-boot\n"+records), 0o600))

	root, err := confine.Open(dir)
	if err != nil {
		panic(err)
	}
	g, err := gate.Open(gate.Config{Root: root, LogPath: log})
	check(t, err)
	defer g.Close()
	facts := g.Greet(session, wire.Hello{Resumed: true, Acked: 1})
	if last := facts[len(facts)-1]; last.Kind != wire.FactHalted || last.Seq != 1 {
		t.Errorf("the mount is told %+v", facts)
	}
}
