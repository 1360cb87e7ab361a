package mcpserver

import (
	"context"
	"strings"

	"github.com/awcp-mount/awcp-mount/daemon/attempt"
	"github.com/awcp-mount/awcp-mount/daemon/task"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// newChecker is the only way from a model's command to a process on this machine. Nothing loosens its sandbox.
func (c *call) newChecker(command string) (*attempt.Checker, error) {
	if c.noChecks {
		return nil, refuse("leave it out; only the user can change this MCP server's arguments", "this MCP server runs no checks")
	}
	return attempt.NewChecker(c.daemon, c.home, task.Sandbox{}, command)
}

// checkerFor returns nil if no check is asked for.
func (c *call) checkerFor(args delegateArgs) (*attempt.Checker, error) {
	switch {
	case args.Check == "":
		return nil, nil
	case args.Background:
		return nil, refuse("call delegate_check once the task has ended", "check cannot go with background")
	}
	return c.newChecker(args.Check)
}

// runCheck passes over a lease that has not ended.
func (c *call) runCheck(ctx context.Context, checker *attempt.Checker, lease protocol.Delegation) (protocol.Delegation, error) {
	if checker == nil || !lease.State.Final() {
		return lease, nil
	}
	// A check sees all that the lease's task did, and tells the model.
	if err := c.hidesAsMuch(lease); err != nil {
		return lease, err
	}
	lease.LeaseConfig.TTL = min(lease.LeaseConfig.TTL, c.loosest.TTL)
	return checker.Check(ctx, lease, func(protocol.Event) {})
}

type checkArgs struct {
	leaseArgs
	Command string `json:"command" jsonschema:"a shell command, such as make test"`
}

func (c *call) check(ctx context.Context, args checkArgs) (report, error) {
	checker, err := c.newChecker(args.Command)
	if err != nil {
		return report{}, err
	}
	lease, err := c.lease(ctx, args.ID)
	if err == nil && (!lease.Staged() || !lease.State.Final()) {
		err = refuse("delegate_output with block waits for a task; snapshot_mode staged keeps its work", "the delegation has no staged work to check")
	}
	if err == nil && lease.State == protocol.StateCancelled {
		err = refuse("continue it first", "the work of a cancelled task is not checked")
	}
	if err == nil {
		lease, err = c.runCheck(ctx, checker, lease)
	}
	if err != nil {
		return report{}, err
	}
	return c.reportOf(ctx, lease, 0), nil
}

// shownCheck returns a lease's check with the last bytes of its output, or with none if that may tell of what this server hides.
func (c *call) shownCheck(lease protocol.Delegation, limit int) *protocol.Check {
	if lease.Check == nil {
		return nil
	}
	check := *lease.Check
	check.Command, check.Error = clip(check.Command, maxLine), clip(check.Error, maxMessage)
	if c.hidesAsMuch(lease) != nil {
		check.Output = ""
	} else if len(check.Output) > limit {
		check.Output = "…" + strings.ToValidUTF8(check.Output[len(check.Output)-limit:], "")
	}
	return &check
}
