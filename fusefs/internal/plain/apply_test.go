package plain

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/pkg/sftp"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/mux"
	"github.com/awcp-mount/awcp-mount/sshca"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A fullDisk takes every write, and then cannot close the file "/full".
type fullDisk struct{ sftp.FileWriter }

type fullFile struct{ sftp.WriterAtReaderAt }

func (fullFile) Close() error { return syscall.ENOSPC }

func (d fullDisk) OpenFile(r *sftp.Request) (sftp.WriterAtReaderAt, error) {
	file, err := d.FileWriter.(sftp.OpenFileWriter).OpenFile(r)
	if r.Filepath == "/full" {
		file = fullFile{file}
	}
	return file, err
}

func connectTo(t *testing.T, handlers sftp.Handlers) *Conn {
	ca, key := must(sshca.Open(filepath.Join(t.TempDir(), "ca"))), sshca.NewKey()
	login := sshca.Credential{
		Lease: "lease", PrivateKey: key.Private, CAPublicKey: ca.PublicKey(), Certificate: must(ca.Issue("lease", key.Public, time.Now().Add(time.Hour))),
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	near, far := must(net.Dial("tcp", listener.Addr().String())), must(listener.Accept())
	go func() {
		link := must(mux.Server(t.Context(), far, must(ca.ServerConfig("lease"))))
		defer link.Close()
		_ = sftp.NewRequestServer(must(link.Accept()), handlers).Serve()
	}()
	link := must(mux.StockClient(t.Context(), near, must(login.ClientConfig())))
	links := mux.Redial(t.Context(), link, func(context.Context) (*mux.Link, error) { return nil, mux.ErrRefused })
	c := Open(links, "", false)
	t.Cleanup(func() { c.Close(io.EOF); links.Close() })
	return c
}

func TestWhatTheServerCouldNotKeepIsRescued(t *testing.T) {
	handlers := sftp.InMemHandler()
	handlers.FilePut = fullDisk{handlers.FilePut}
	c := connectTo(t, handlers)
	seq := uint64(0)
	save := func(name string) wire.Fact {
		file := wire.Ref{ID: wire.ID{Ino: wire.MadeInodes + seq + 1}, Version: wire.MadeVersion}
		ops := []*wire.Op{
			{Seq: seq + 1, Kind: wire.OpMake, File: file, Dir: wire.Ref{ID: wire.RootID}, Name: name, Mode: wire.Regular | 0o644},
			{Seq: seq + 2, Kind: wire.OpWrite, File: file, Size: 4, Data: []byte("text")},
			{Seq: seq + 3, Kind: wire.OpSync, Flags: wire.Awaited},
		}
		if seq += 3; c.SendOps(ops) != nil {
			t.Fatal("the link has ended")
		}
		facts := must(c.NextFacts())
		return facts[len(facts)-1]
	}
	if last := save("kept"); last.Kind != wire.FactDurable || last.Seq != 3 {
		t.Errorf("a good save ends with %+v", last)
	}
	if last := save("full"); last.Kind != wire.FactHalted || last.Seq != 4 {
		t.Errorf("a failed save ends with %+v", last)
	}
}
