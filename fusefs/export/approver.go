package export

import (
	"context"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// An Approver puts to the owner the mutations that the grants hold back. It fills in a request's ids and times.
type Approver interface {
	// Ask waits for a decision, and reports whether it approves. It must return once ctx ends.
	Ask(ctx context.Context, request protocol.Approval) bool
	// Lifted reports at once whether such requests have been approved for the whole lease.
	Lifted(request protocol.Approval) bool
}

// resourceApprover is the Approver for one gate. It stops waiting when the export closes.
type resourceApprover struct {
	export   *Export
	resource string
}

func (a resourceApprover) Ask(ctx context.Context, request protocol.Approval) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.export.ctx, cancel)()
	request.Resource = a.resource
	return a.export.config.Approver != nil && a.export.config.Approver.Ask(ctx, request)
}

func (a resourceApprover) Lifted(request protocol.Approval) bool {
	request.Resource = a.resource
	return a.export.config.Approver != nil && a.export.config.Approver.Lifted(request)
}
