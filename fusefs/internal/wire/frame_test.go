package wire_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

var ignoreTags = cmpopts.IgnoreUnexported(wire.Space{})

// reencodes checks that whatever can be read from data survives being written and read again.
func reencodes[M wire.Message](t *testing.T, data []byte) {
	messages, tail, err := wire.NewReader[M](bytes.NewReader(data)).Read()
	if err != nil {
		return
	}
	var again bytes.Buffer
	if err := wire.Write(&again, messages, tail); err != nil {
		t.Fatal(err)
	}
	got, gotTail, err := wire.NewReader[M](&again).Read()
	if diff := cmp.Diff(messages, got, ignoreTags, cmpopts.EquateEmpty()); err != nil || diff != "" || !bytes.Equal(tail, gotTail) {
		t.Fatalf("%v\n%s", err, diff)
	}
}

func seed[M wire.Message](f *testing.F, tail string, messages ...M) {
	var frame bytes.Buffer
	if err := wire.Write(&frame, messages, []byte(tail)); err != nil {
		f.Fatal(err)
	}
	f.Add(frame.Bytes())
}

func FuzzFrames(f *testing.F) {
	seed(f, "", wire.Request{Kind: wire.RequestHello, Hello: &wire.Hello{Acked: 7}}, wire.Request{Kind: wire.RequestLock, Lock: &wire.Lock{End: 9}})
	seed(f, "", wire.Fact{Kind: wire.FactEntry, Dir: wire.RootID, Name: "not \xff text", Attr: &wire.Attr{Mode: wire.Regular}, Data: []byte("x")})
	seed(f, "data", &wire.Op{Kind: wire.OpWrite, Size: 4}, &wire.Op{Kind: wire.OpRename, Name: "a", NewName: "b"})
	seed(f, "", wire.Range{File: wire.RootID, Size: 10})
	seed(f, strings.Repeat("compressed ", 200), wire.Piece{Size: 2200})
	f.Fuzz(func(t *testing.T, data []byte) {
		reencodes[wire.Request](t, data)
		reencodes[wire.Fact](t, data)
		reencodes[*wire.Op](t, data)
		reencodes[wire.Range](t, data)
		reencodes[wire.Piece](t, data)
		ops, _ := wire.ReadOps(wire.NewReader[*wire.Op](bytes.NewReader(data)))
		for _, op := range ops {
			if op.Kind == wire.OpWrite && int64(len(op.Data)) != op.Size {
				t.Fatalf("a write of %d has %d bytes", op.Size, len(op.Data))
			}
			if op.Check() == nil && op.Kind <= wire.OpRename && (strings.Contains(op.Name, "/") || op.Name == "..") {
				t.Fatalf("the name %q passed", op.Name)
			}
		}
	})
}

func FuzzStreamNames(f *testing.F) {
	f.Add(wire.StreamName{Kind: wire.Ops, Index: 3, Resource: "a/b"}.String())
	f.Fuzz(func(t *testing.T, text string) {
		name, err := wire.ParseStreamName(text)
		if err != nil {
			return
		}
		if again, err := wire.ParseStreamName(name.String()); err != nil || again != name || name.Index < 0 || name.Index >= wire.DataLanes {
			t.Fatalf("%q gives %+v", text, name)
		}
	})
}
