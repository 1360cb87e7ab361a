// Package plain lets a mount use a server that speaks only SFTP. It takes the
// export's place, on the executor's side of the link.
//
// SFTP has no file ids, change reports or numbered requests. So a file is known
// by its path, the mount must ask again to learn of changes, and an op that a
// lost link leaves in doubt is refused unless it can safely be repeated.
package plain

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"syscall"

	"github.com/pkg/sftp"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wake"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/mux"
)

// A Conn outlasts links: its calls wait for the next. It is safe for concurrent
// use, except that NextFacts and SendOps each have one caller.
type Conn struct {
	links    *mux.Redialer
	root     string
	readOnly bool

	ctx     context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup

	// What fills these is bounded by the mount.
	requests *wake.Mailbox[wire.Request]
	facts    *wake.Mailbox[wire.Fact]

	connecting sync.Mutex
	link       *mux.Link
	client     *sftp.Client

	// mu is held across calls to the server, so that no path changes under one.
	mu sync.RWMutex
	shadow
	applier
}

// Open starts to serve the directory at root, without waiting for the server.
func Open(links *mux.Redialer, root string, readOnly bool) *Conn {
	c := &Conn{links: links, root: root, readOnly: readOnly, shadow: newShadow(), applier: applier{unsynced: map[*file]bool{}}}
	c.requests, c.facts = wake.NewMailbox[wire.Request](), wake.NewMailbox[wire.Fact]()
	c.ctx, c.end = context.WithCancelCause(context.Background())
	c.workers.Go(c.serveRequests)
	return c
}

// Context ends when the Conn does, with the reason as its cause.
func (c *Conn) Context() context.Context { return c.ctx }

// Close ends the Conn, and its current link.
func (c *Conn) Close(reason error) {
	c.end(reason)
	c.connecting.Lock()
	if c.client != nil {
		c.link.Fail(reason)
		_ = c.client.Close()
	}
	c.connecting.Unlock()
	c.workers.Wait()
}

// Request queues a request. It never blocks.
func (c *Conn) Request(request wire.Request) { c.requests.Put(request) }

// NextFacts waits for facts. It returns io.EOF after a goodbye.
func (c *Conn) NextFacts() ([]wire.Fact, error) { return c.facts.Take(c.ctx) }

func (c *Conn) connect() (*mux.Link, *sftp.Client, error) {
	c.connecting.Lock()
	defer c.connecting.Unlock()
	for c.ctx.Err() != nil || c.link == nil || c.link.Context().Err() != nil {
		link, err := c.links.Link(c.ctx)
		if err != nil {
			c.end(err)
			return nil, nil, syscall.ENOTCONN
		}
		stop := context.AfterFunc(c.ctx, func() { link.Fail(context.Cause(c.ctx)) })
		var client *sftp.Client
		stream, err := link.OpenSubsystem()
		if err == nil {
			client, err = sftp.NewClientPipe(stream, stream, sftp.UseConcurrentWrites(true))
		}
		if stop(); err == nil {
			c.link, c.client = link, client
		} else if link.Fail(err); errors.Is(err, mux.ErrRefused) {
			c.end(err)
		}
	}
	return c.link, c.client, nil
}

// errLost reports a call that may or may not have had its effect.
var errLost = errors.New("the link was lost during the operation")

// try makes a call, and turns its error into an errno or errLost.
func (c *Conn) try(call func(*sftp.Client) error) error {
	link, client, err := c.connect()
	if err != nil {
		return err
	}
	err = call(client)
	if status, ok := errors.AsType[*sftp.StatusError](err); ok {
		if status.FxCode() == sftp.ErrSSHFxOpUnsupported {
			return syscall.ENOTSUP
		}
		return syscall.EIO
	}
	switch errno, isErrno := err.(syscall.Errno); { //nolint:errorlint // Only the call's own is bare.
	case err == nil:
		return nil
	case isErrno:
		return errno
	case errors.Is(err, fs.ErrNotExist):
		return syscall.ENOENT
	case errors.Is(err, fs.ErrPermission):
		return syscall.EACCES
	}
	link.Fail(err)
	return errLost
}

// repeat is try for a call that may be made twice.
func (c *Conn) repeat(call func(*sftp.Client) error) error {
	for {
		if err := c.try(call); !errors.Is(err, errLost) {
			return err
		}
	}
}

func (c *Conn) serveRequests() {
	for {
		requests, err := c.requests.Take(c.ctx)
		if err != nil {
			return
		}
		for _, request := range requests {
			if request.Kind == wire.RequestGoodbye {
				c.end(io.EOF)
				return
			}
			c.serve(request)
		}
	}
}

func (c *Conn) serve(request wire.Request) {
	answer := wire.Fact{Kind: wire.FactAnswer, Seq: request.Tag}
	var err error
	switch request.Kind {
	case wire.RequestHello:
		// No user has this id, and indeed git's index cannot match what SFTP tells of a file.
		const unknown = ^uint32(0)
		c.facts.Put(wire.Fact{Kind: wire.FactWelcome, Terms: &wire.Terms{ReadOnly: c.readOnly, UID: unknown, GID: unknown}})
	case wire.RequestList, wire.RequestRefresh:
		err = c.refresh(request.File)
	case wire.RequestBacklog: // SFTP has no way to say it
		return
	case wire.RequestSpace:
		answer.Space = new(wire.Space)
		err = c.repeat(func(client *sftp.Client) error {
			st, err := client.StatVFS(c.root)
			if err == nil {
				*answer.Space = wire.Space{BlockSize: uint32(st.Frsize), Blocks: st.Blocks, Free: st.Bfree, Available: st.Bavail, Files: st.Files, FreeFiles: st.Ffree}
			}
			return err
		})
	default:
		err = syscall.ENOTSUP
	}
	answer.Errno = wire.ErrnoOf(err)
	c.facts.Put(answer)
}
