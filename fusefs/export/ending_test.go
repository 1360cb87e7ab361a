package export_test

import (
	"context"
	"io"
	"os"
	"testing"

	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/remote"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/protocol"
)

func TestADrainWaitsForTheMountsOfAnEarlierProcess(t *testing.T) {
	r, id := newSource(t), newSession()
	connect := func(r *rig) *rawMount {
		r.lend(protocol.Grants{})
		m := &rawMount{Conn: must(remote.Open(r.link(), id, "rw"))}
		r.t.Cleanup(func() { m.Close(io.EOF) })
		m.Request(wire.Request{Kind: wire.RequestHello, Hello: &wire.Hello{}})
		m.next(func(f *wire.Fact) bool { return f.Kind == wire.FactWelcome })
		return m
	}
	process := func(name string, do func(*rig)) {
		t.Run(name, func(t *testing.T) { do(&rig{t: t, dir: r.dir, ca: r.ca}) })
	}
	process("the mount comes", func(r *rig) { connect(r) })
	process("it stays away", func(r *rig) {
		r.lend(protocol.Grants{})
		ended, cancel := context.WithCancel(t.Context())
		if cancel(); r.export.Drain(ended) == nil {
			r.t.Error("the drain vouches for it")
		}
	})
	process("it returns and leaves", func(r *rig) {
		connect(r).Request(wire.Request{Kind: wire.RequestGoodbye})
		check(r.export.Drain(t.Context()))
	})
	process("it is forgotten", func(r *rig) {
		r.lend(protocol.Grants{})
		check(r.export.Drain(t.Context()))
	})
}

func TestClosingTwiceClosesNobodyElsesFiles(t *testing.T) {
	r := newRig(t)
	_, release, err := export.OpenView(r.path("lent"), nil)
	check(err)
	check(r.export.Close())
	release()
	var files []*os.File // they take the numbers that have become free
	for range 32 {
		files = append(files, must(os.Open(r.path("docs/guide"))))
	}
	check(r.export.Close())
	release()
	for _, file := range files {
		if err := file.Close(); err != nil {
			t.Error(err)
		}
	}
}
