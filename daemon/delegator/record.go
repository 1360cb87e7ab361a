package delegator

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/peer"
	"github.com/awcp-mount/awcp-mount/daemon/internal/workspace"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const defaultTTL = protocol.Seconds(3600)

// A record is all that is stored of a lease. Only its Delegation is ever shown.
type record struct {
	workspace.Record
	Strict     bool             `json:"strict,omitempty"`
	AskTimeout protocol.Seconds `json:"askTimeoutSeconds,omitempty"`
	Lifted     []lift           `json:"lifted,omitempty"`
	MinTrust   *float64         `json:"minTrust,omitempty"`
	Program    string           `json:"program,omitempty"`
	// Publish holds the ports that were asked for, until they are open.
	Publish []protocol.Port `json:"publish,omitempty"`
	// Prompts are the owner's for the leases that this one continues.
	Prompts []string `json:"prompts,omitempty"`
	// Heritage holds the ids of the leases whose staged work this one began with, latest first.
	Heritage []string `json:"heritage,omitempty"`
	// TookName and TookAttempt are set if those are the earlier lease's.
	TookName    bool `json:"tookName,omitempty"`
	TookAttempt bool `json:"tookAttempt,omitempty"`
	// Halted is set if the task may be frozen, although a pause did not go through. Stepping has its next checkpoint pause it.
	Halted     bool `json:"halted,omitempty"`
	Stepping   bool `json:"stepping,omitempty"`
	Pauses     int  `json:"pauses,omitempty"`
	Supervised bool `json:"supervised,omitempty"`
	// HandledAt is when its workspace was last changed, as by an apply or an undo. The retention begins anew then, so that this can be taken back.
	HandledAt protocol.Time `json:"handledAt,omitzero"`
	// Ending is set once the lease has been told to end.
	Ending *protocol.Outcome `json:"ending,omitempty"`

	Peer      *peer.Address `json:"peer,omitempty"`
	PublicKey string        `json:"publicKey,omitempty"`
	// Job is set if the executor is started for this lease. Terminal is the caller's, for its first login.
	Job      *peer.Job `json:"job,omitempty"`
	Terminal string    `json:"-"`
	// Mark is as in protocol.Caller.
	Mark    int32            `json:"mark,omitempty"`
	Archive *protocol.Handle `json:"archive,omitempty"`
	// Route is the request's Via, with its secrets, until nothing is left there. Placed is set once something may be.
	Route  *protocol.Via `json:"route,omitempty"`
	Placed bool          `json:"placed,omitempty"`
	// GitEnv has the caller's variables by which git reaches the Route, and goes with that.
	GitEnv []string `json:"gitEnv,omitempty"`
	// Sent is set once a START that holds the archive has gone out, so that a restart does not send it all again.
	Sent bool `json:"sent,omitempty"`
	// Begun is set once the executor has taken START, or a job's may have.
	Begun bool `json:"begun,omitempty"`
	// EarlierEvents is the ID up to which the lease's events are of earlier rounds.
	EarlierEvents int64 `json:"earlierEvents,omitempty"`
	// RoundMissed is set if the executor has taken a CLOSE for a round whose end was not heard.
	RoundMissed bool `json:"roundMissed,omitempty"`
	// Concluded is the task's final event, once all of the task's work is here.
	Concluded *protocol.Event `json:"concluded,omitempty"`

	// Listen is the address that was asked for, and Address the one that it came to.
	Listen    string `json:"listen,omitempty"`
	Advertise string `json:"advertise,omitempty"`
	Address   string `json:"address,omitempty"`
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random)
	return hex.EncodeToString(random)
}

// newRecord checks what is to be lent, and describes a lease of it.
func (d *Delegator) newRecord(resources []protocol.Resource, task protocol.Task, terms protocol.Terms) (record, error) {
	resources = slices.Clone(resources)
	for i, resource := range resources {
		resources[i].Type, resources[i].Mode = cmp.Or(resource.Type, protocol.Filesystem), cmp.Or(resource.Mode, protocol.ReadWrite)
	}
	lent, err := workspace.NewRecord(d.config.Home, protocol.Delegation{
		ID: protocol.IDPrefix + randomHex(16), State: protocol.StateCreated, Task: task, Grants: terms.Grants, Review: terms.Review,
		Environment: protocol.Environment{Resources: resources},
		LeaseConfig: protocol.LeaseConfig{TTL: cmp.Or(terms.TTL, defaultTTL), AccessMode: cmp.Or(terms.AccessMode, protocol.ReadWrite)},
		Retention:   protocol.Millis(d.config.Retention.Milliseconds()), CreatedAt: protocol.Now(), UpdatedAt: protocol.Now(),
	})
	if err == nil && terms.Name != "" {
		lent.Name, err = protocol.CleanName(terms.Name)
	}
	if lent.Attempt = terms.Attempt; lent.Attempt != nil {
		lent.Task.Attempt = lent.Attempt.Number
	}
	lent.MaxJournal = terms.MaxJournal
	if err == nil { // a directory that cannot be lent, such as /, must not empty the PATH
		runNothingFrom(lent.Environment.Resources)
	}
	r := record{Record: lent, Strict: terms.Strict, AskTimeout: terms.AskTimeout, MinTrust: terms.MinTrust, Publish: terms.Publish}
	return r, cmp.Or(err, r.LeaseConfig.Validate(), r.Environment.Validate())
}

// sources returns the directories that are lent.
func (r *record) sources() (dirs []string) {
	for _, resource := range r.Lent() {
		dirs = append(dirs, resource.Source)
	}
	return dirs
}

// handedTask returns the task as its worker gets it.
func (r *record) handedTask() protocol.Task {
	task := r.Task
	task.Prompt = cmp.Or(r.ComposedPrompt, task.Prompt)
	return task
}

// cacheKey tells an executor which leases may share caches. No other delegator can guess it.
func (l *lease) cacheKey() string {
	return l.delegator.secretFor(l.current().Environment.First().Source)
}

// secretFor returns 64 hex digits, which are always the same for one subject.
func (d *Delegator) secretFor(subject string) string {
	mac := hmac.New(sha256.New, []byte(d.cacheToken))
	mac.Write([]byte(subject))
	return hex.EncodeToString(mac.Sum(nil))
}

// activate starts the lease's clock.
func (r *record) activate() {
	ttl, mode := r.LeaseConfig.TTL, r.LeaseConfig.AccessMode
	if c := r.ExecutorConstraints; c != nil {
		if c.MaxTTL > 0 {
			ttl = min(ttl, c.MaxTTL)
		}
		if c.AccessMode == protocol.ReadOnly {
			mode = protocol.ReadOnly
		}
	}
	r.ActiveLease = &protocol.Lease{ExpiresAt: protocol.TimeOf(time.Now().Add(ttl.Duration())), AccessMode: mode}
}

// remaining returns the active lease as it is sent to a peer.
func (r *record) remaining() protocol.Lease {
	lease := *r.ActiveLease
	lease.Remaining = protocol.Millis(max(0, time.Until(lease.ExpiresAt.Time).Milliseconds()))
	return lease
}
