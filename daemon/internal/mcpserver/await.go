package mcpserver

import (
	"context"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// progressEvery keeps a talkative task from flooding the client.
const progressEvery = 100 * time.Millisecond

// await is the one place where a tool waits for a lease to end.
func (c *call) await(ctx context.Context, id string) (protocol.Delegation, error) {
	told := map[protocol.EventType]time.Time{}
	return c.daemon.Wait(ctx, id, func(event protocol.Event) {
		if event.Type != protocol.EventStatus && event.Type != protocol.EventOutput {
			return
		}
		if text := strings.TrimSpace(event.Message + string(event.Data)); text != "" && time.Since(told[event.Type]) >= progressEvery {
			told[event.Type] = time.Now()
			c.progress(ctx, text[strings.LastIndexByte(text, '\n')+1:])
		}
	})
}

func (c *call) progress(ctx context.Context, message string) {
	if token := c.request.Params.GetProgressToken(); token != nil {
		c.notified++
		_ = c.request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: c.notified, Message: clip(message, maxLine)})
	}
}
