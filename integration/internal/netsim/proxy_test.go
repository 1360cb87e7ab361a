package netsim

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

// patience only keeps a broken proxy from hanging the tests.
const patience = 30 * time.Second

// A rig is a proxy together with its target.
type rig struct {
	*Proxy
	t      *testing.T
	server *net.TCPListener
}

func newRig(t *testing.T, roundTrip time.Duration) rig {
	server, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	_ = server.SetDeadline(time.Now().Add(patience))
	proxy, err := Start(server.Addr().String(), roundTrip)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Close)
	return rig{proxy, t, server}
}

func (r rig) own(conn net.Conn, err error) *net.TCPConn {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return conn.(*net.TCPConn)
}

func (r rig) dial() *net.TCPConn {
	return r.own(net.Dial("tcp", r.Addr()))
}

func (r rig) connect() (client, server *net.TCPConn) {
	return r.dial(), r.own(r.server.Accept())
}

func send(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	if _, err := io.WriteString(conn, text); err != nil {
		t.Fatal(err)
	}
}

func pass(t *testing.T, from, to net.Conn, text string) {
	t.Helper()
	send(t, from, text)
	got := make([]byte, len(text))
	if _, err := io.ReadFull(to, got); err != nil || string(got) != text {
		t.Fatalf("got %q, %v; want %q", got, err, text)
	}
}

func wantRead(t *testing.T, conn net.Conn, want error) {
	t.Helper()
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, want) {
		t.Fatalf("read %d bytes, %v; want %v", n, err, want)
	}
}

func wantSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	wantRead(t, conn, os.ErrDeadlineExceeded)
}

func TestEachDirectionIsDelayed(t *testing.T) {
	const roundTrip = 60 * time.Millisecond
	client, server := newRig(t, roundTrip).connect()
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		start := time.Now()
		pass(t, ends[0], ends[1], "ping")
		if took := time.Since(start); took < roundTrip/2 {
			t.Errorf("one way took %v, want at least %v", took, roundTrip/2)
		}
	}
}

func TestMoreThanFitsInFlightArrivesIntact(t *testing.T) {
	client, server := newRig(t, 20*time.Millisecond).connect()
	want := make([]byte, maxSlabs*slabSize*3/2+1)
	rand.Read(want)
	go func() {
		_, _ = client.Write(want)
		client.Close()
	}()
	if got, err := io.ReadAll(server); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes, %v; want the %d sent", len(got), err, len(want))
	}
}

func TestHalfCloseIsPassedOn(t *testing.T) {
	client, server := newRig(t, time.Millisecond).connect()
	_ = client.CloseWrite()
	wantRead(t, server, io.EOF)
	pass(t, server, client, "answer")
	server.Close()
	wantRead(t, client, io.EOF)
}

func TestResetEndsTheOtherSide(t *testing.T) {
	client, server := newRig(t, time.Millisecond).connect()
	pass(t, client, server, "hello")
	_ = server.SetLinger(0)
	server.Close()
	wantRead(t, client, io.EOF)
}

func TestUnreachableTargetEndsTheConnection(t *testing.T) {
	r := newRig(t, 0)
	r.server.Close()
	wantRead(t, r.dial(), io.EOF)
}

func TestCutDropsDataInFlight(t *testing.T) {
	r := newRig(t, time.Hour)
	client, server := r.connect()
	send(t, client, "lost")
	r.Cut()
	wantRead(t, client, syscall.ECONNRESET)
	if got, _ := io.ReadAll(server); len(got) > 0 {
		t.Fatalf("%q arrived", got)
	}
}

func TestNewConnectionsWorkAfterCut(t *testing.T) {
	r := newRig(t, 0)
	client, server := r.connect()
	pass(t, client, server, "before")
	r.Cut()
	wantRead(t, server, syscall.ECONNRESET)
	client, server = r.connect()
	pass(t, client, server, "after")
}

func TestBlackHoleSilencesConnectionsForGood(t *testing.T) {
	r := newRig(t, 0)
	client, server := r.connect()
	r.BlackHole()
	// More than all buffers hold, so it must be dropped rather than held up.
	send(t, client, string(make([]byte, 2*maxSlabs*slabSize)))
	r.Restore()
	send(t, server, "lost")
	_ = client.CloseWrite()
	_ = server.CloseWrite()
	wantSilence(t, client)
	wantSilence(t, server)
}

func TestBlackHoleSilencesNewConnectionsUntilRestore(t *testing.T) {
	r := newRig(t, 0)
	r.BlackHole()
	swallowed := r.dial()
	// This outgrows the kernel's buffers, so the proxy has accepted by its end.
	send(t, swallowed, string(make([]byte, 64<<20)))
	wantSilence(t, swallowed)
	r.Restore()
	client, server := r.connect()
	pass(t, client, server, "through")
	wantSilence(t, swallowed)
}

func TestCloseEndsSilencedConnections(t *testing.T) {
	r := newRig(t, 0)
	client, _ := r.connect()
	r.BlackHole()
	r.Close()
	wantRead(t, client, syscall.ECONNRESET)
}
