package export_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/mux"
)

func frame(encoding byte, size, messagesSize int, body []byte) []byte {
	header := binary.BigEndian.AppendUint32([]byte{encoding}, uint32(size))
	return append(binary.BigEndian.AppendUint32(header, uint32(messagesSize)), body...)
}

func TestAMalformedStreamEndsOnlyItsLink(t *testing.T) {
	r := newRig(t)
	bystander := r.rawMount("rw")
	ends := func(name string, send func(*mux.Link)) {
		t.Run(name, func(*testing.T) {
			link := r.link()
			send(link)
			<-link.Context().Done()
			must(bystander.list(wire.RootID))
		})
	}
	bomb := must(zstd.NewWriter(nil)).EncodeAll(make([]byte, 64<<20), nil)
	nested := bytes.Repeat([]byte{0x81}, 10_000)
	for name, content := range map[string][]byte{
		"oversized": frame(0, 1<<31, 0, nil), "overrun": frame(0, 1, 2, []byte{0}), "bomb": frame(1, len(bomb), 1, bomb),
		"nested": frame(0, len(nested), len(nested), nested), "text": []byte("GET / HTTP/1.1\r\n\r\n"),
	} {
		for _, kind := range []wire.StreamKind{wire.Changes, wire.Bulk, wire.SFTP} {
			if kind != wire.SFTP || name == "text" {
				ends(string(kind)+" "+name, func(link *mux.Link) { _, _ = open(link, kind).Write(content) })
			}
		}
		ends("ops "+name, func(link *mux.Link) { _, _ = openOps(link).Write(content) })
	}
	hello := wire.Request{Kind: wire.RequestHello, Hello: &wire.Hello{}}
	for name, requests := range map[string][]wire.Request{
		"no hello": {{Kind: wire.RequestList}}, "unknown request": {hello, {Kind: 200}},
		"no lock": {hello, {Kind: wire.RequestLock}}, "odd lock": {hello, {Kind: wire.RequestLock, Lock: &wire.Lock{Kind: 9}}},
	} {
		ends(name, func(link *mux.Link) { _ = wire.Write(open(link, wire.Changes), requests, nil) })
	}
	ends("huge range", func(link *mux.Link) { _ = wire.Write(open(link, wire.Bulk), []wire.Range{{Size: 1 << 30}}, nil) })
	ends("write without data", func(link *mux.Link) { _ = wire.WriteOps(openOps(link), []*wire.Op{{Kind: wire.OpWrite, Size: 5}}) })
	ends("unknown stream", func(link *mux.Link) { _, _ = link.Open(0, "nonsense") })
	ends("unknown resource", func(link *mux.Link) {
		_, _ = link.Open(0, wire.StreamName{Kind: wire.Changes, Session: newSession(), Resource: "../outside"}.String())
	})
}

// openOps returns the first stripe of an ops stream.
func openOps(link *mux.Link) (first io.Writer) {
	session := newSession()
	for i := wire.DataLanes - 1; i >= 0; i-- {
		first = must(link.Open(0, wire.StreamName{Kind: wire.Ops, Index: i, Session: session, Resource: "rw"}.String()))
	}
	return first
}

// A mount that leaves at once can say goodbye before the streams on its other lanes have arrived.
func TestAStreamThatFollowsTheGoodbyeKeepsNoSessionOpen(t *testing.T) {
	r := newRig(t)
	link, name := r.link(), wire.StreamName{Kind: wire.Changes, Session: newSession(), Resource: "rw"}
	changes := must(link.Open(0, name.String()))
	check(wire.Write(changes, []wire.Request{{Kind: wire.RequestHello, Hello: &wire.Hello{}}, {Kind: wire.RequestGoodbye}}, nil))
	must(io.Copy(io.Discard, changes))

	name.Kind = wire.Bulk
	late := must(link.Open(1, name.String()))
	check(late.Close())
	must(io.Copy(io.Discard, late))
	check(r.export.Drain(t.Context()))
}
