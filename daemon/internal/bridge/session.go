package bridge

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	link "github.com/awcp-mount/awcp-mount/mux"
)

const (
	heartbeat    = 3 * time.Second
	silenceLimit = 12 * time.Second
	// window is that of a link's lanes together.
	window     = 16 << 20
	bufferSize = 256 << 10
)

// A Session is the delegator's end of a stream. It is safe for concurrent use.
type Session struct {
	mux           *yamux.Session
	program, host string
	watcher       sync.WaitGroup
}

// NewSession owns the stream from then on.
func NewSession(stream Stream) *Session {
	mux, awaitEnd := startMux(stream, yamux.Client)
	s := &Session{mux: mux, program: stream.Program, host: stream.Host}
	s.watcher.Go(func() {
		awaitEnd()
		_ = mux.Close()
	})
	return s
}

// Ended reports whether the stream has been closed or lost.
func (s *Session) Ended() bool { return s.mux.IsClosed() }

// Close ends the stream, and its command.
func (s *Session) Close() {
	_ = s.mux.Close()
	s.watcher.Wait()
}

// Program is part of Machine.
func (s *Session) Program() string { return s.program }

// Host is as in Stream.
func (s *Session) Host() string { return s.host }

// Run is part of Machine.
func (s *Session) Run(ctx context.Context, command Command) (string, error) {
	c, output, err := s.ask(ctx, request{Run: &command})
	if err == nil {
		_ = c.Close()
	}
	return output, err
}

// Connect is part of Machine.
func (s *Session) Connect(ctx context.Context, shell Shell) (Stream, error) {
	c, program, err := s.ask(ctx, request{Connect: &shell})
	return Stream{ReadWriteCloser: c, Program: program}, err
}

// Dial is part of Machine.
func (s *Session) Dial(ctx context.Context, hello Hello) (net.Conn, string, error) {
	return s.ask(ctx, request{Hello: &hello})
}

// ErrLost reports that a stream ended before it had answered.
var ErrLost = errors.New("the connection was lost")

func (s *Session) ask(ctx context.Context, asked request) (net.Conn, string, error) {
	stream, err := s.mux.OpenStream()
	if err != nil {
		return nil, "", ErrLost
	}
	c := &conn{Stream: stream}
	detach := context.AfterFunc(ctx, func() { _ = c.Close() })
	var said answer
	if err = send(c, asked); err == nil {
		said, err = receive[answer](c)
	}
	if detach() && err == nil && said.Error == nil {
		return c, said.Text, nil
	}
	if _ = c.Close(); said.Error != nil {
		return nil, "", said.Error
	}
	return nil, "", cmp.Or(context.Cause(ctx), ErrLost)
}

// A conn is a yamux stream whose Close also ends what waits to read or write, as a socket's does.
type conn struct {
	*yamux.Stream
	closed atomic.Bool
}

func (c *conn) Read(p []byte) (int, error) {
	if c.closed.Load() {
		return 0, net.ErrClosed
	}
	return c.Stream.Read(p)
}

func (c *conn) Close() error {
	c.closed.Store(true)
	_ = c.SetDeadline(time.Now())
	return c.Stream.Close()
}

// heard notes that bytes have arrived.
type heard struct {
	io.ReadWriteCloser
	lately atomic.Bool
}

func (h *heard) Read(p []byte) (int, error) {
	defer h.lately.Store(true)
	return h.ReadWriteCloser.Read(p)
}

// startMux also returns a function that sends heartbeats until the session has ended or fallen silent. Any byte counts as
// life, where yamux's own timers would trip on a stream that is slow and full.
func startMux(stream io.ReadWriteCloser, role func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error)) (*yamux.Session, func()) {
	h := &heard{ReadWriteCloser: link.LimitPings(stream)}
	mux, _ := role(h, &yamux.Config{ // only a wrong Config fails
		AcceptBacklog: 256, KeepAliveInterval: time.Hour, ConnectionWriteTimeout: 24 * time.Hour, MaxStreamWindowSize: window, LogOutput: io.Discard,
	})
	return mux, func() {
		for silent := time.Duration(0); silent < silenceLimit; {
			select {
			case <-mux.CloseChan():
				return
			case <-time.After(heartbeat):
			}
			go mux.Ping() //nolint:errcheck // It ends with its answer, or with the session.
			if silent += heartbeat; h.lately.Swap(false) {
				silent = 0
			}
		}
	}
}
