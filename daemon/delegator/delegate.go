package delegator

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/home"
	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/daemon/internal/peer"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	// An executor's port that stays closed for goneAfter is not just being restarted.
	goneAfter = 30 * time.Second

	// farewellLimit bounds the last call to an executor, which changes nothing here.
	farewellLimit = 2 * time.Second
)

// Delegate lends directories to an executor, and returns the lease's id once
// the task has been started. If a lease was made and failed to start, it
// returns both the id and the failure. ctx bounds only the start.
func (d *Delegator) Delegate(ctx context.Context, request protocol.Request) (string, error) {
	address, err := d.address(request)
	if err != nil {
		return "", err
	}
	r, err := d.newRecord(request.Environment.Resources, request.Task, request.Terms)
	if err != nil {
		return "", err
	}
	r.Peer, r.PeerURL = &address, address.URL
	started := make(chan struct{})
	l, err := d.enrol(r, func(l *lease) (*protocol.Result, error) { return l.delegate(started) })
	if err != nil {
		return "", err
	}
	select {
	case <-started:
		return l.id, nil
	case <-ctx.Done():
		l.end(protocol.Outcome{Error: protocol.Errorf(protocol.Cancelled, "the request was withdrawn")})
	case <-l.done:
	}
	ended, err := l.wait(ctx)
	if err == nil && ended.Error != nil && !isClosed(started) {
		err = ended.Error
	}
	return l.id, err
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (d *Delegator) address(request protocol.Request) (peer.Address, error) {
	url, err := peer.ParseURL(request.ExecutorURL)
	if err != nil {
		return peer.Address{}, err
	}
	address := peer.Address{URL: url.String(), Token: request.Token}
	if httpapi.Loopback(url.Host) && address.Token == "" {
		address.Token, err = home.Token(d.config.Home, home.ExecutorToken)
	}
	return address, err
}

// An exchange is a lease's dealings with its executor.
type exchange struct {
	*lease
	peer   *peer.Peer
	stream *httpapi.Events // nil while there is none
}

// delegate is the course of a lease with an executor. It closes started once
// START is answered. started is nil if the lease is being resumed.
func (l *lease) delegate(started chan<- struct{}) (result *protocol.Result, err error) {
	x := &exchange{lease: l, peer: peer.New(*l.snapshot().Peer)}
	defer x.peer.Close()
	defer x.unsubscribe()
	if started != nil {
		if err := x.invite(); err != nil {
			return nil, err
		}
	}
	concluded := false
	defer func() { x.farewell(concluded) }()
	server, err := l.openServer()
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, server.close()) }()
	if err := x.start(server, started); err != nil {
		return nil, err
	}
	server.workers.Go(func() { x.relayEnding(server) })
	final, err := x.listen()
	if concluded = err == nil; !concluded {
		return nil, err
	}
	if failure := final.Failure(); failure != nil {
		return nil, failure
	}
	return cmp.Or(final.Result, &protocol.Result{}), nil
}

func (x *exchange) invite() error {
	r := x.snapshot()
	resources := slices.Clone(r.Environment.Resources)
	for i := range resources {
		resources[i].Source = ""
	}
	x.move(protocol.StateInvited, nil)
	accept, err := x.peer.Invite(x.ending, &protocol.Invite{
		Header: protocol.NewHeader(protocol.TypeInvite, x.id), Task: r.Task, Lease: r.LeaseConfig, Retention: r.Retention,
		Environment: protocol.Environment{Resources: resources}, Requirements: protocol.Requirements{Transport: protocol.Mount},
	})
	if err != nil {
		return err
	}
	x.move(protocol.StateAccepted, func(r *record) {
		r.ExecutorWorkDir, r.ExecutorConstraints, r.ExecutorRetention = &accept.WorkDir, accept.Constraints, accept.Retention
		r.Transport, r.PublicKey = accept.Transport, accept.PublicKey
		r.activate()
	})
	return nil
}

// start sends START. A resumed lease may have done so before, in which case
// the executor refuses it, and its events tell how things stand.
func (x *exchange) start(server *server, started chan<- struct{}) error {
	x.expireInTime()
	handle, err := x.mountHandle(x.snapshot().PublicKey)
	if err != nil {
		return err
	}
	server.keepDialling(func(ctx context.Context) (net.Conn, error) { return x.peer.DialLink(ctx, x.id) })
	send := func() error {
		r := x.snapshot()
		return x.peer.Start(x.ending, &protocol.Start{Header: protocol.NewHeader(protocol.TypeStart, x.id), Lease: r.remaining(), Handle: handle})
	}
	if started == nil {
		_ = send()
		return nil
	}
	// The reference keeps no events for a late subscriber.
	if x.stream, err = x.peer.Events(x.access, x.id, 0); err != nil {
		return err
	}
	if err := x.save(func(r *record) { r.State = protocol.StateStarted }); err != nil {
		return err
	}
	if err := send(); err != nil {
		return err
	}
	close(started)
	return nil
}

// relayEnding tells the executor when the lease is ending, over both HTTP and the link.
func (x *exchange) relayEnding(server *server) {
	select {
	case <-x.ending.Done():
	case <-server.ctx.Done():
	}
	if x.snapshot().Ending != nil {
		server.workers.Go(func() { _ = x.peer.Cancel(server.ctx, x.id) })
		_ = server.Drain(server.ctx) // the final event says what did not arrive
	}
}

// listen logs the task's events, over as many streams as it takes, and returns the final one.
func (x *exchange) listen() (protocol.Event, error) {
	heard, noted := time.Now(), false
	for retry := newBackoff(); ; {
		var err error
		if x.stream == nil {
			x.stream, err = x.peer.Events(x.access, x.id, x.events.Origin())
		}
		if err == nil {
			noted = false
			if final, err := x.relay(); err == nil {
				return final, nil
			}
			x.unsubscribe()
		}
		switch {
		case protocol.CodeOf(err) == protocol.AuthFailed:
			return protocol.Event{}, err
		case !errors.Is(err, syscall.ECONNREFUSED):
			heard = time.Now()
		case time.Since(heard) > goneAfter:
			return protocol.Event{}, protocol.Errorf(protocol.SSEFailed, "the executor has gone: its port has been closed for %v", goneAfter).
				WithHint("the source holds what the task had done up to some point; check it, and delegate again")
		}
		if err != nil && !noted && x.access.Err() == nil {
			x.note("the executor is out of reach; trying again")
			noted = true
		}
		if !retry.wait(x.access) {
			return protocol.Event{}, errors.New("the executor did not confirm that it had stopped and sent all changes; its access was cut")
		}
	}
}

func (x *exchange) relay() (protocol.Event, error) {
	for {
		event, err := x.stream.Next()
		if err != nil || event.Final() {
			return event, err
		}
		x.move(protocol.StateRunning, nil)
		event.DelegationID = x.id
		x.events.Append(event)
	}
}

func (x *exchange) unsubscribe() {
	if x.stream != nil {
		x.stream.Close()
		x.stream = nil
	}
}

// farewell lets the executor forget the task, once the outcome is stored here.
// If the executor did not conclude the task, it is told to give it up.
func (x *exchange) farewell(concluded bool) {
	d, address := x.delegator, *x.snapshot().Peer
	d.workers.Go(func() {
		if _, err := x.wait(context.Background()); err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), farewellLimit)
		defer cancel()
		executor := peer.New(address)
		defer executor.Close()
		if concluded {
			_ = executor.Ack(ctx, x.id)
		} else {
			_ = executor.Cancel(ctx, x.id)
		}
	})
}
