package mcpserver

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// progressEvery keeps a talkative task from flooding the client.
const progressEvery = 100 * time.Millisecond

// await is the one place where a tool waits for a lease to end. If the task waits
// for the user, it fails with an elicitation, or returns early once it has asked enough.
func (c *call) await(ctx context.Context, id string) (protocol.Delegation, error) {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	lease, err := c.daemon.Wait(waiting, id, c.observer(waiting, stop))
	if _, asked := errors.AsType[elicitation](context.Cause(waiting)); !asked {
		return lease, err
	}
	if c.round.dismissed || c.round.number >= maxRounds {
		return c.daemon.Get(ctx, id)
	}
	return lease, context.Cause(waiting)
}

func (c *call) observer(ctx context.Context, stop func(error)) func(protocol.Event) {
	told := map[protocol.EventType]time.Time{}
	return func(event protocol.Event) {
		// The events begin with those of requests that were settled long ago.
		if a := event.Approval; event.Type == protocol.EventApproval &&
			slices.ContainsFunc(c.waiting(ctx, a.DelegationID), func(other protocol.Approval) bool { return other.ID == a.ID }) {
			if c.progress(ctx, instruction(*a)); c.elicits() {
				stop(elicitation{func() *mcp.CallToolResult { return c.ask(*a) }})
			}
		}
		if event.Type != protocol.EventStatus && event.Type != protocol.EventOutput {
			return
		}
		if text := strings.TrimSpace(event.Message + string(event.Data)); text != "" && time.Since(told[event.Type]) >= progressEvery {
			told[event.Type] = time.Now()
			c.progress(ctx, text[strings.LastIndexByte(text, '\n')+1:])
		}
	}
}

func (c *call) progress(ctx context.Context, message string) {
	if token := c.request.Params.GetProgressToken(); token != nil {
		c.round.notified++
		_ = c.request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(c.round.notified), Message: clip(message, maxLine)})
	}
}
