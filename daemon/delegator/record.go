package delegator

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/peer"
	"github.com/awcp-mount/awcp-mount/fusefs/export"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	idPrefix   = "dlg_"
	defaultTTL = protocol.Seconds(3600)
)

// A record is all that is stored of a lease. Only its Delegation is ever shown.
type record struct {
	protocol.Delegation
	Strict     bool             `json:"strict,omitempty"`
	MaxJournal int64            `json:"maxJournal,omitempty"`
	AskTimeout protocol.Seconds `json:"askTimeoutSeconds,omitempty"`
	Lifted     []lift           `json:"lifted,omitempty"`
	MinTrust   *float64         `json:"minTrust,omitempty"`
	Program    string           `json:"program,omitempty"`
	// Publish holds the ports that were asked for, until they are open.
	Publish []protocol.Port `json:"-"`
	// Prompts are the owner's for the leases that this one continues.
	Prompts []string `json:"prompts,omitempty"`
	// Halted is set if the task may be frozen, although a pause did not go through. Stepping has its next checkpoint pause it.
	Halted     bool `json:"halted,omitempty"`
	Stepping   bool `json:"stepping,omitempty"`
	Pauses     int  `json:"pauses,omitempty"`
	Supervised bool `json:"supervised,omitempty"`
	// Seal is where the journal had come to when the lease ended, or was last applied or undone.
	Seal protocol.Seal `json:"seal,omitzero"`
	// Inodes tell whether each resource's path still leads to the directory that was lent.
	Inodes []uint64 `json:"inodes"`
	// Rules are each resource's grants, with those of its rules file as it was at the start.
	Rules []protocol.Grants `json:"rules"`
	// Ending is set once the lease has been told to end.
	Ending *protocol.Outcome `json:"ending,omitempty"`

	Peer      *peer.Address `json:"peer,omitempty"`
	PublicKey string        `json:"publicKey,omitempty"`
	// Native is set if the executor knows our additions to the protocol.
	Native  bool             `json:"native,omitempty"`
	Limits  protocol.Limits  `json:"limits,omitzero"`
	Archive *protocol.Handle `json:"archive,omitempty"`
	// Sent is set once a START that holds the archive has gone out, so that a restart does not send it all again.
	Sent bool `json:"sent,omitempty"`
	// Begun is set once the executor has taken START.
	Begun bool `json:"begun,omitempty"`
	// Concluded is the executor's final event, once all of the task's work is here.
	Concluded *protocol.Event `json:"concluded,omitempty"`
	// Unstaged is set from when a review's copy is whole until the work in it is in a snapshot, or is discarded.
	Unstaged bool `json:"unstaged,omitempty"`
	// Verdict is set while a review is being staged, after which it is never served again.
	Verdict *verdict `json:"verdict,omitempty"`
	// Vetted is set once Refused holds the snapshot's changes that the grants forbid.
	Vetted  bool      `json:"vetted,omitempty"`
	Refused positions `json:"refused,omitempty"`
	// Applying holds the changes that are being merged, and Applied those that have been.
	Applying positions `json:"applying,omitempty"`
	Applied  positions `json:"applied,omitempty"`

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
	r := record{Strict: terms.Strict, MaxJournal: terms.MaxJournal, AskTimeout: terms.AskTimeout, MinTrust: terms.MinTrust, Publish: terms.Publish, Delegation: protocol.Delegation{
		ID: idPrefix + randomHex(16), State: protocol.StateCreated, Task: task, Grants: terms.Grants, Review: terms.Review,
		Environment: protocol.Environment{Resources: slices.Clone(resources)},
		LeaseConfig: protocol.LeaseConfig{TTL: cmp.Or(terms.TTL, defaultTTL), AccessMode: cmp.Or(terms.AccessMode, protocol.ReadWrite)},
		Retention:   protocol.Millis(d.config.Retention.Milliseconds()), CreatedAt: protocol.Now(), UpdatedAt: protocol.Now(),
	}}
	for i := range r.Environment.Resources {
		resource := &r.Environment.Resources[i]
		resource.Type, resource.Mode = cmp.Or(resource.Type, protocol.Filesystem), cmp.Or(resource.Mode, protocol.ReadWrite)
		source, inode, err := d.checkSource(resource.Source)
		if err != nil {
			return r, err
		}
		rules, err := export.ReadGrants(source, terms.Grants)
		if err != nil {
			return r, protocol.ErrorOf(err, protocol.InvalidRequest)
		}
		resource.Source, r.Inodes, r.Rules = source, append(r.Inodes, inode), append(r.Rules, rules)
	}
	if len(r.Rules) == 1 {
		r.Grants = r.Rules[0]
	}
	return r, cmp.Or(r.LeaseConfig.Validate(), r.Environment.Validate())
}

// checkSource returns the real path and the inode of a directory that may be lent.
func (d *Delegator) checkSource(path string) (string, uint64, error) {
	if !filepath.IsAbs(path) {
		return "", 0, protocol.Errorf(protocol.WorkspaceInvalid, "the source %q is not an absolute path", path)
	}
	source, err := filepath.EvalSymlinks(path)
	var info fs.FileInfo
	if err == nil {
		info, err = os.Stat(source)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", 0, protocol.Errorf(protocol.WorkspaceNotFound, "the directory %q does not exist", path).WithHint("check the path, or create it")
	case err != nil:
		return "", 0, protocol.Errorf(protocol.WorkspaceInvalid, "cannot lend %q: %v", path, err).WithHint("check the path and its permissions")
	case !info.IsDir():
		return "", 0, protocol.Errorf(protocol.WorkspaceInvalid, "%q is not a directory", path).WithHint("lend the directory that holds it")
	case within(d.config.Home, source) || within(source, d.config.Home):
		return "", 0, protocol.Errorf(protocol.WorkspaceInvalid, "%q overlaps %s, which holds keys and tokens and is never lent", path, d.config.Home).
			WithHint("lend another directory, or set AWCP_HOME to one outside it")
	}
	return source, info.Sys().(*syscall.Stat_t).Ino, nil
}

// within compares files rather than names, which may differ in case or by a bind mount.
func within(inner, outer string) bool {
	outerInfo, err := os.Stat(outer)
	if err != nil {
		return false
	}
	for path, _ := filepath.EvalSymlinks(inner); ; path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outerInfo) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
	}
}

// cacheKey tells an executor which leases may share caches. No other delegator can guess it.
func (l *lease) cacheKey() string {
	mac := hmac.New(sha256.New, []byte(l.delegator.cacheToken))
	mac.Write([]byte(l.snapshot().Environment.First().Source))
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

func (r *record) readOnly(resource protocol.Resource) bool {
	return resource.Mode != protocol.ReadWrite || r.ActiveLease.AccessMode != protocol.ReadWrite
}
