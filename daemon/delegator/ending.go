package delegator

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/expiry"
	"github.com/awcp-mount/awcp-mount/daemon/internal/outcome"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// end tells the lease to end. The first outcome stands. A delegator that is
// stopping leaves that to the next, and wait then says so.
func (l *lease) end(told protocol.Outcome) {
	_ = l.delegator.work(func() error {
		l.warn(l.save(func(r *record) {
			if r.Ending == nil {
				r.Ending = &told
			}
		}))
		l.announce()
		return nil
	})
}

// expireInTime ends the lease when its time is up.
func (l *lease) expireInTime() {
	deadline := func() time.Time { return l.snapshot().ActiveLease.ExpiresAt.Time }
	expire := func() {
		l.end(protocol.Outcome{Error: protocol.Errorf(protocol.Expired, "the lease expired").WithHint("next time, give it a longer --ttl")})
	}
	if time.Until(deadline()) <= 0 {
		expire()
		return
	}
	l.delegator.workers.Go(func() {
		if expiry.Wait(l.ending, deadline) {
			expire()
		}
	})
}

// A verdict is how a lease ends.
type verdict struct {
	Result *protocol.Result `json:"result,omitempty"`
	Error  *protocol.Error  `json:"error,omitempty"`
}

// judge gives a failure that follows from being told to end as that.
func (r *record) judge(result *protocol.Result, err error) verdict {
	if r.Verdict != nil {
		return *r.Verdict
	}
	failure := protocol.ErrorOf(err, protocol.TransportError)
	if ending := r.Ending; failure != nil && ending != nil && ending.Error != nil && !errors.Is(err, ending.Error) {
		failure = &protocol.Error{Code: ending.Error.Code, Message: ending.Error.Message + aftermath(err), Hint: ending.Error.Hint}
	}
	return verdict{result, failure}
}

// finish stages a review's work, and records the end.
func (l *lease) finish(result *protocol.Result, err error) {
	r := l.snapshot()
	v := r.judge(result, err)
	if r.Unstaged {
		l.warn(l.save(func(r *record) { r.Verdict = new(v) }))
		if failure := l.stageCopy(v.Result); failure != nil {
			if l.delegator.ctx.Err() != nil {
				return
			}
			if v.Error != nil {
				failure.Message = v.Error.Message + ", and " + failure.Message
			}
			v.Error = failure
		}
	}
	if v.Error == nil {
		l.move(protocol.StateRunning) // an executor need not have sent a status
	}
	l.remarkEnding(outcome.Of(v.Error))
	told := l.account()
	l.settling.Lock()
	defer l.settling.Unlock()
	l.enterEnding(outcome.Of(v.Error), told)
	l.delegator.meters.Ended(outcome.Of(v.Error))
	l.warn(l.save(func(r *record) {
		r.Seal, r.Changes = told.seal, &told.changes
		r.Notices = slices.Concat(r.Notices, told.collisions[:min(maxNotices, len(told.collisions))])
		r.State, r.Result, r.Error = outcome.Of(v.Error), v.Result, v.Error
		if r.Recoverable = r.Begun && r.Concluded == nil; !r.Recoverable {
			r.Peer = nil
		}
		r.Concluded, r.Verdict, r.Paused, r.Ports = nil, nil, false, nil
		l.dropVanished(r)
	}))
	l.tidy()
}

// aftermath returns what err adds to the news that a lease was cancelled or has
// expired. An executor that only confirms that has no next step to give.
func aftermath(err error) string {
	failure := protocol.ErrorOf(err, protocol.TransportError)
	if errors.Is(err, context.Canceled) || (outcome.Of(failure) != protocol.StateError && failure.Hint == "") {
		return ""
	}
	return " (" + failure.Error() + ")"
}
