package delegator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/expiry"
	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/daemon/internal/peer"
	"github.com/awcp-mount/awcp-mount/daemon/internal/workspace"
	"github.com/awcp-mount/awcp-mount/mux/backoff"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	// An executor's port that stays closed for goneAfter is not just being restarted.
	goneAfter = 30 * time.Second
	// packGrace is how long a stopped task's copy may take to be packed. It has no access to be cut.
	packGrace = 10 * time.Minute
	// farewellLimit bounds the last call to an executor, which changes nothing here.
	farewellLimit = 2 * time.Second
)

// ownEvents are the delegator's. One from an executor would pass for ours.
var ownEvents = []protocol.EventType{protocol.EventApproval, protocol.EventDecided, protocol.EventOrder, protocol.EventPort}

// A transport gets a lease's files to its executor, and the task's work back.
type transport interface {
	// prepare makes the files reachable. resumed is set if an earlier process has done so.
	prepare(resumed bool) error
	// send adds the handle to START, and sends it.
	send(*protocol.Start) error
	// attachments takes the files that come inside events.
	attachments() httpapi.Sink
	// collect takes in what the task left. offer is its last snapshot event, or nil.
	collect(offer, final *protocol.Event) error
	// close ends the executor's access.
	close() error
}

// An exchange is a lease's dealings with its executor.
type exchange struct {
	*lease
	peer   *peer.Peer
	stream *httpapi.Events // nil while there is none
	offer  *protocol.Event
}

// delegate is the driver of a lease with an executor. It closes started once
// START is answered. started is nil if the lease is being resumed.
func (l *lease) delegate(auth *protocol.Auth, started chan<- struct{}) (*protocol.Result, error) {
	x := &exchange{lease: l, peer: l.executor()}
	defer x.peer.Close()
	l.endWithCaller()
	if l.current().Concluded == nil {
		if err := x.conduct(auth, started); err != nil {
			x.farewell((*peer.Peer).Cancel)
			return nil, err
		}
	}
	x.farewell((*peer.Peer).Ack)
	final := l.current().Concluded
	if failure := final.Failure(); failure != nil {
		// This is the first sign that the reference's one transport is another.
		if strings.Contains(failure.Message, "unexpected transport type") {
			failure = failure.WithHint("that executor has one transport; name it with --transport archive or --transport sshfs")
		}
		return nil, cmp.Or(l.followPolicy(), error(x.withFate(failure)))
	}
	return cmp.Or(final.Result, &protocol.Result{}), l.followPolicy()
}

// conduct takes the lease up to where the executor has concluded the task, and all of its work is here.
func (x *exchange) conduct(auth *protocol.Auth, started chan<- struct{}) (err error) {
	if started != nil {
		if err = x.launch(); err == nil {
			err = x.invite(auth)
		}
	} else if x.current().ActiveLease == nil || x.current().State == protocol.StateAccepted {
		err = protocol.Errorf(protocol.SetupFailed, "the daemon stopped before the task had started").WithHint("delegate it again")
	}
	if err != nil {
		return err
	}
	files, grace := transport(&liveTransport{exchange: x}), endGrace
	if r := x.current(); r.Packed() {
		files, grace = &packedTransport{exchange: x}, packGrace
	}
	listening, stop := expiry.Grace(x.ending, grace)
	defer stop()
	defer context.AfterFunc(x.delegator.ctx, stop)()
	defer x.unsubscribe()

	var final protocol.Event
	if err = x.start(listening, files, started); err == nil {
		x.change(func(r *record) { r.Begun = true })
		defer context.AfterFunc(x.ending, x.passOnEnding)()
		defer context.AfterFunc(x.access, func() {
			if x.current().State == protocol.StateIdle { // it has nothing left to pack
				stop()
			}
		})()
		if started == nil {
			x.delegator.workers.Go(x.insistOnRound)
		}
		final, err = x.listenToRounds(listening, files)
	}
	final, collect, err := x.conclusion(final, err)
	if err := cmp.Or(err, files.close()); err != nil {
		return err
	}
	if collect {
		if err := files.collect(x.offer, &final); err != nil {
			return err
		}
	}
	// The end must be on record before any of a snapshot is applied.
	if conclude := func(r *record) { r.Concluded = &final }; len(x.current().Snapshots) > 0 {
		err = x.save(conclude)
	} else {
		x.change(conclude)
	}
	return err
}

func (x *exchange) invite(auth *protocol.Auth) error {
	r := x.current()
	resources := slices.Clone(r.Environment.Resources)
	for i := range resources {
		resources[i].Source = ""
	}
	wanted := protocol.Requirements{Transport: r.Transport}
	if r.Transport == "" {
		wanted = protocol.Requirements{Transport: protocol.Archive, Preferred: protocol.Mount}
	}
	x.move(protocol.StateInvited)
	accept, err := x.peer.Invite(x.ending, &protocol.Invite{
		Header: protocol.NewHeader(protocol.TypeInvite, x.id), Task: r.handedTask(), Lease: r.LeaseConfig, Retention: r.Retention,
		Environment: protocol.Environment{Resources: resources}, Requirements: wanted, Auth: auth, KeepOpen: r.KeepOpen,
	})
	if err != nil {
		return err
	}
	// The reference accepts any invitation, whatever its one transport is.
	chosen := cmp.Or(accept.Transport, wanted.Transport)
	x.change(func(r *record) {
		r.ExecutorWorkDir, r.ExecutorConstraints, r.ExecutorRetention = &accept.WorkDir, accept.Constraints, accept.Retention
		r.State, r.Transport, r.Native, r.PublicKey = protocol.StateAccepted, chosen, accept.Transport != "", accept.PublicKey
		r.activate()
		if r.Git != nil && chosen != protocol.Mount {
			r.WithoutGit("only the transport mount can lend a git directory that is outside the folder")
		} else if r.Git != nil && !accept.TakesGit {
			r.WithoutGit("the executor cannot take a git directory that is outside the folder")
		}
	})
	if r.Git != nil && x.current().Git == nil && len(r.Heritage) > 0 {
		return workspace.ErrNeedsGit
	}
	if (chosen != wanted.Transport && chosen != wanted.Preferred) || (chosen == protocol.Mount && accept.PublicKey == "") {
		return protocol.Errorf(protocol.Declined, "the executor does not offer the transport %s", wanted.Transport).WithHint("try archive or sshfs")
	}
	if r.Transport == "" && (r.Mark == 0 || chosen != protocol.Mount) { // run is as quiet as on this machine
		x.note("using the transport "+string(chosen), nil)
	}
	for _, remark := range new(x.current()).remarks() {
		x.note(remark, nil)
	}
	return nil
}

// start sends START. A resumed lease may have done so before, in which case
// the executor refuses it, and its events tell how things stand.
func (x *exchange) start(listening context.Context, files transport, started chan<- struct{}) (err error) {
	// The reference keeps no events for a late subscriber, and ours takes a subscriber as a sign of life.
	if started != nil {
		if x.stream, err = x.peer.Events(listening, x.id, 0); err != nil {
			return err
		}
	}
	if err := files.prepare(started == nil); err != nil {
		return err
	}
	if err := x.publishAll(); err != nil {
		return err
	}
	x.expireInTime()
	send := func() error {
		r := x.current()
		start := &protocol.Start{Header: protocol.NewHeader(protocol.TypeStart, x.id), Lease: r.remaining(), Git: r.Git}
		if r.Native {
			start.Grants, start.Listens, start.CacheKey, start.Sources = r.Grants, true, x.cacheKey(), map[string]string{}
			for _, resource := range r.Environment.Resources {
				start.Sources[resource.Name] = resource.Source
			}
		}
		if r.Native && r.Peer.Local() {
			start.LocalPaths = append([]string{x.delegator.config.Home}, r.sources()...)
		}
		return files.send(start)
	}
	if started == nil {
		_ = send()
		return nil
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

// passOnEnding tells the executor to stop, until it has heard.
func (x *exchange) passOnEnding() {
	for retry := new(backoff.Backoff); x.current().Ending != nil; {
		if x.current().State == protocol.StateIdle && x.peer.CloseLease(x.access, x.id) == nil {
			return
		}
		err := x.peer.Cancel(x.access, x.id)
		if _, answered := errors.AsType[*httpapi.Refusal](err); err == nil || answered || !retry.Wait(x.access) {
			return
		}
	}
}

// listen logs the task's events, over as many streams as it takes, and returns the one that ends the task or a round.
func (x *exchange) listen(ctx context.Context, attachments httpapi.Sink) (protocol.Event, error) {
	heard, noted := time.Now(), ""
	for retry := new(backoff.Backoff); ; {
		var err error
		if x.stream == nil {
			if x.stream, err = x.peer.Events(ctx, x.id, x.events.Origin()); err == nil {
				x.closeIfRoundWasMissed(ctx)
			}
		}
		if err == nil {
			noted, x.stream.Snapshots = "", attachments
			var final protocol.Event
			var broken error
			if retry.Hold(func() { final, broken = x.relay() }); broken == nil {
				return final, nil
			}
			if x.unsubscribe(); protocol.CodeOf(broken) == protocol.InvalidRequest { // a new stream would have the same event
				return protocol.Event{}, protocol.Errorf(protocol.SSEFailed, "an event of the executor's is refused: %v", broken)
			}
		}
		switch {
		case protocol.CodeOf(err) == protocol.AuthFailed:
			return protocol.Event{}, err
		case errors.Is(err, peer.ErrGone), errors.Is(err, peer.ErrStranded):
			return protocol.Event{}, err
		case !errors.Is(err, syscall.ECONNREFUSED):
			heard = time.Now()
		case time.Since(heard) > goneAfter:
			return protocol.Event{}, protocol.Errorf(protocol.SSEFailed, "the executor has gone: its port has been closed for %v", goneAfter).
				WithHint("start it again, which rescues any changes that it had not sent; then check what the task had done")
		}
		if err != nil && x.access.Err() == nil {
			noted = x.noteAbsence(err, noted)
		}
		if retry.Wait(x.access) {
			continue
		}
		if errors.Is(err, peer.ErrRestarting) {
			return protocol.Event{}, err
		}
		return protocol.Event{}, errors.New("the executor did not confirm that it had stopped and sent all changes; its access was cut")
	}
}

// noteAbsence returns the cause that it has noted, and is given the last one. That is empty if the executor was there since.
func (x *exchange) noteAbsence(err error, last string) string {
	if last == "" {
		x.note("the executor is out of reach; trying again", nil)
	}
	cause := protocol.ErrorOf(err, "").Error()
	if cause != last && x.current().Job != nil {
		x.note(cause, nil) // a login may need the owner, or the job be suspended
	}
	return cause
}

func (x *exchange) relay() (protocol.Event, error) {
	for {
		event, err := x.stream.Next()
		if err != nil || event.Final() {
			return event, err
		}
		if x.begin(); event.Type == protocol.EventRoundDone {
			return event, nil
		} else if event.Type == protocol.EventSnapshot {
			x.offer = &event
			continue
		}
		if slices.Contains(ownEvents, event.Type) {
			continue
		}
		event.DelegationID = x.id
		if x.events.Append(event); event.Call != nil {
			x.hear(*event.Call)
		}
	}
}

func (x *exchange) unsubscribe() {
	if x.stream != nil {
		x.stream.Close()
		x.stream = nil
	}
}

// farewell makes a last call to the executor, once the lease's end is on record.
func (x *exchange) farewell(call func(*peer.Peer, context.Context, string) error) {
	if x.current().Job != nil {
		x.retireJob()
		return
	}
	address := *x.current().Peer
	x.delegator.workers.Go(func() {
		if _, err := x.wait(context.Background()); err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), farewellLimit)
		defer cancel()
		executor := peer.New(address)
		defer executor.Close()
		_ = call(executor, ctx, x.id)
	})
}
