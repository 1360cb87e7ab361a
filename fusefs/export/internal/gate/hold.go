package gate

import (
	"cmp"
	"context"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/export/witness"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/protocol"
)

const (
	// One change to a file is many ops. They pass on one approval until there is a pause of passIdle.
	passIdle = 5 * time.Second
	// The kernel cuts a long write at multiples of page.
	page = 4096
	// An approval whose op does not come again within passLimit is void.
	passLimit = time.Minute

	actionAppend = "append"
)

// An Approver is export.Approver, for one resource.
type Approver interface {
	Ask(context.Context, protocol.Approval) bool
	Lifted(protocol.Approval) bool
}

// A Held is the error of an op that was not done, and may be sent again after Await.
type Held struct{ Request protocol.Approval }

func (*Held) Error() string { return "the change waits for the owner's approval" }

func (*Held) Unwrap() error { return wire.ErrHeld }

// A pass is an approval for once, by the request that it answered.
type pass struct {
	// used is set once the op that asked has been sent again.
	used  bool
	until time.Time
}

// A reason to ask is a rule, unless that is empty.
type reason struct {
	kind protocol.ApprovalKind
	rule string
}

// Await waits for the owner's decision, without holding the gate.
func (g *Gate) Await(ctx context.Context, held *Held) error {
	if !g.approver.Ask(ctx, held.Request) {
		return map[protocol.ApprovalKind]error{
			protocol.ApprovalChange: syscall.EACCES, protocol.ApprovalMaxWrite: syscall.EDQUOT, protocol.ApprovalMaxDeletes: syscall.EPERM,
		}[held.Request.Kind]
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for request, p := range g.passes {
		if time.Now().After(p.until) {
			delete(g.passes, request)
		}
	}
	g.passes[held.Request] = &pass{until: time.Now().Add(passLimit)}
	return nil
}

// hold returns a *Held unless each of the mutation's reasons to ask has been
// approved. Otherwise it reports whether the owner has let it past a limit.
func (g *Gate) hold(m *mutation) (pastLimit bool, err error) {
	if !g.Grant.AsksAtAll() {
		return false, nil
	}
	request := protocol.Approval{Action: string(verb(m.op)), Path: m.path()}
	if m.op.Has(wire.Append) {
		request.Action = actionAppend
	}
	if m.NewName.Dir != nil {
		request.NewPath = m.NewName.Path()
	} else if request.Path == "" && m.Open != nil {
		request.Path = m.Open.Path
	}
	var passes []*pass
	for _, reason := range []reason{{protocol.ApprovalChange, g.askedBy(m)}, g.limitOf(m)} {
		if request.Kind, request.Rule = reason.kind, reason.rule; reason.rule == "" {
			continue
		}
		if pastLimit = reason.kind != protocol.ApprovalChange; g.approver.Lifted(request) {
			continue
		}
		p := g.passFor(request, m)
		if p == nil {
			return false, &Held{request}
		}
		passes = append(passes, p)
	}
	for _, p := range passes {
		p.used, p.until = true, time.Now().Add(passIdle)
	}
	return pastLimit, nil
}

// askedBy returns a pattern, if any, that makes a mutation wait and that the owner has not lifted.
func (g *Gate) askedBy(m *mutation) string {
	ask := g.Grant.Asks().Without(func(rule string) bool { return g.approver.Lifted(protocol.Approval{Rule: rule}) })
	switch {
	case len(ask) == 0:
		return ""
	case m.op.Kind == wire.OpRename && m.op.Has(wire.Exchange):
		return cmp.Or(g.Grant.AsksOfMove(ask, m.Name.Path(), m.NewName.Path()), g.Grant.AsksOfMove(ask, m.NewName.Path(), m.Name.Path()))
	case m.op.Kind == wire.OpRename:
		return g.Grant.AsksOfMove(ask, m.Name.Path(), m.NewName.Path())
	case m.op.Kind == wire.OpLink:
		return cmp.Or(ask.Which(m.File.Path(), false), ask.Which(m.Name.Path(), false))
	case m.Name.Dir != nil:
		return ask.Which(m.Name.Path(), m.op.Kind == wire.OpRmdir || m.op.Mode.IsDir())
	case m.File.Dir != nil:
		return ask.Which(m.File.Path(), statOf(m.File).Mode.IsDir())
	case m.pinned:
		return ""
	case m.openPath == "": // it has been moved while it was open, to who knows where
		return ask.First()
	}
	return ask.Which(m.openPath, false)
}

// limitOf returns the limit, if any, that a mutation would pass and that the owner wants to be asked about.
func (g *Gate) limitOf(m *mutation) (limit reason) {
	switch {
	case m.op.Kind == wire.OpUnlink && g.Grant.AsksToDelete(statOf(m.Name)):
		limit.kind, limit.rule = protocol.ApprovalMaxDeletes, "--max-deletes"
	case m.writes() && g.Grant.AsksToWrite(m.op.Size):
		limit.kind, limit.rule = protocol.ApprovalMaxWrite, "--max-write"
	}
	return limit
}

// passFor returns the approval that the mutation was waiting for, or that of the change which it is part of.
func (g *Gate) passFor(request protocol.Approval, m *mutation) *pass {
	p := g.passes[request]
	if p != nil && time.Now().Before(p.until) && (!p.used || (request.Action == actionAppend && m.continues())) {
		return p
	}
	if !m.continues() {
		return nil
	}
	for _, began := range []witness.Op{witness.Create, witness.Truncate, witness.Write, witness.Allocate} {
		request.Action = string(began)
		if p := g.passes[request]; p != nil && p.used && time.Now().Before(p.until) {
			return p
		}
	}
	return nil
}

// continues reports whether a mutation can be the rest of a change to a file, rather than the start of another.
func (m *mutation) continues() bool {
	var size int64
	if m.Open != nil {
		st, _ := m.Open.Stat()
		size = st.Size
	}
	switch verb(m.op) {
	case witness.Write:
		return !m.op.Has(wire.Append) || size%page == 0
	case witness.Truncate:
		return m.op.Size >= size
	case witness.Allocate, witness.SetAttr:
		return true
	default:
		return false
	}
}
