package executor

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs"
	"github.com/awcp-mount/awcp-mount/mux"
	"github.com/awcp-mount/awcp-mount/protocol"
	"github.com/awcp-mount/awcp-mount/sshca"
)

const mountLimit = 30 * time.Second

// A mountTransport mounts a task's resources over the connections that the delegator dials.
type mountTransport struct {
	key    sshca.Key
	conns  chan net.Conn
	closed chan struct{}

	links    *mux.Redialer
	mounts   []*fusefs.Mount
	draining atomic.Bool

	mu     sync.Mutex
	latest net.Conn
}

func newMountTransport() *mountTransport {
	return &mountTransport{key: sshca.NewKey(), conns: make(chan net.Conn), closed: make(chan struct{})}
}

// offer hands over a connection. The delegator dials only when it has given up
// on the last one, so that is closed without waiting for it to time out.
func (t *mountTransport) offer(conn net.Conn) {
	t.mu.Lock()
	previous := t.latest
	t.latest = conn
	t.mu.Unlock()
	if previous != nil {
		_ = previous.Close()
	}
	select {
	case t.conns <- conn:
	case <-t.closed:
		_ = conn.Close()
	}
}

func (t *mountTransport) close() { close(t.closed) }

func (t *mountTransport) setUp(j *job, task *Task, handle protocol.Handle) error {
	login, err := sshca.Credential{
		Lease: task.ID, PrivateKey: t.key.Private, Certificate: handle.Certificate, CAPublicKey: handle.CAPublicKey,
	}.ClientConfig()
	if err != nil {
		return protocol.ErrorOf(err, protocol.AuthFailed)
	}
	t.links = mux.Redial(context.Background(), nil, func(ctx context.Context) (*mux.Link, error) {
		select {
		case conn := <-t.conns:
			return mux.Client(ctx, conn, login)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	ctx, cancel := context.WithTimeoutCause(j.ctx, mountLimit,
		errors.New("the delegator's link did not arrive; a proxy in between must pass WebSockets on"))
	defer cancel()
	for _, resource := range task.Resources {
		mountpoint := filepath.Join(task.Root, resource.Name)
		if err := os.Mkdir(mountpoint, 0o700); err != nil {
			return protocol.ErrorOf(err, protocol.SetupFailed)
		}
		mount, err := fusefs.New(ctx, mountpoint, fusefs.Options{
			Links: t.links, Resource: resource.Name, Strict: handle.Strict,
			RescueDir: filepath.Join(j.executor.config.RescueDir, task.ID, resource.Name),
		})
		if err != nil {
			return protocol.Errorf(protocol.SetupFailed, "the executor could not mount %q: %v", resource.Name, err)
		}
		t.mounts = append(t.mounts, mount)
		task.ForeignOwner = task.ForeignOwner || mount.ForeignOwner()
		context.AfterFunc(mount.Ending(), func() { j.endedBy(context.Cause(mount.Ending())) })
	}
	return nil
}

// endedBy stops a task whose mount has ended under it.
func (j *job) endedBy(cause error) {
	if errors.Is(cause, fusefs.ErrLeaseEnded) {
		j.stop(protocol.ErrorOf(cause, protocol.Cancelled))
	} else if !j.transport.draining.Load() {
		j.stop(protocol.ErrorOf(cause, protocol.TransportError))
	}
}

// tearDown delivers what the mounts hold, until ctx ends, and reports what it could not.
func (t *mountTransport) tearDown(ctx context.Context) error {
	t.draining.Store(true)
	var drains sync.WaitGroup
	for _, mount := range t.mounts {
		drains.Go(func() { mount.Drain(ctx) })
	}
	drains.Wait()
	var errs []error
	for _, mount := range t.mounts {
		errs = append(errs, mount.Close())
	}
	if t.links != nil {
		t.links.Close()
	}
	return errors.Join(errs...)
}
