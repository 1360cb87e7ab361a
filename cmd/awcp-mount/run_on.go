package main

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/display"
	"github.com/awcp-mount/awcp-mount/daemon/attempt"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// scheduledTTL is the default where a lease's length becomes a job's time limit.
const scheduledTTL = time.Hour

// runOn is run with --on.
func (p runPlan) runOn(c *cli.Context, interactive bool) (int, error) {
	request, err := p.requestOn(c, interactive)
	if err != nil {
		return 0, err
	}
	checker, err := newChecker(c, p.daemon, p.sources, true)
	if err != nil {
		return 0, err
	}
	var leave func()
	if request.Caller.Mark, leave, err = p.daemon.Appear(); err != nil {
		return 0, err
	}
	defer leave()
	var workers []attempt.Worker
	for i, agent := range p.agents {
		request.Program.Agent, request.Task.Description = agent, cmp.Or(p.requestOf(i).Description, "the peer's agent")
		workers = append(workers, attempt.Remote(p.daemon, request))
	}
	if p.attempts > 0 {
		return 0, p.attempt(c, request.Terms, workers, checker)
	}
	request.Program.Attached = attachment(request.Task.Prompt == "")
	lease, status, err := runAttached(c.Context, p.daemon, request)
	if lease.Error != nil && lease.Error.Hint == hintNotInstalled {
		return 0, exit{statusNotFound, err}
	}
	if status == 0 && conflictsOf(lease) > 0 {
		status = statusFailed
	}
	return thenCheck(c.Context, checker, lease, status, err)
}

// requestOn returns what the leases on a peer have in common.
func (p runPlan) requestOn(c *cli.Context, interactive bool) (request protocol.Request, err error) {
	if word(c, "on") == "" {
		return request, usage(c, "the peer after --on is empty")
	}
	scheduled, err := p.daemon.Attachable(c.String("on"))
	if err != nil {
		return request, usage(c, "%v", err)
	}
	if i := slices.IndexFunc(p.command, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return request, usage(c, "the argument %q is not UTF-8, so it cannot go to a peer; put the command in a script", p.command[i])
	}
	sandbox, sandboxErr := sandboxOf(c, nil)
	sandbox.Env = append(terminalVariables(), sandbox.Env...)
	prompt, err := p.prompt(c, interactive)
	request = protocol.Request{
		ExecutorURL: c.String("on"), Environment: protocol.Environment{Resources: p.request.Resources}, Task: protocol.Task{Prompt: prompt},
		Terms: p.request.Terms, Continue: p.request.Continue, NoWait: true,
		Program: protocol.Program{Command: p.command, Sandbox: protocol.Sandbox(sandbox)}, Caller: protocol.Caller{Terminal: ownTerminal()},
	}
	var sizeErr error
	request.Limits, sizeErr = sizeLimits(c)
	if scheduled && !c.IsSet("ttl") {
		request.TTL = protocol.Seconds(scheduledTTL.Seconds())
		display.Notice("awcp-mount: the lease lasts 1 h, since that is also its job's time limit; --ttl changes it")
	}
	return request, cmp.Or(sandboxErr, sizeErr, err)
}

// terminalVariables describe the caller's terminal and locale.
func terminalVariables() []string {
	names := []string{"TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "LANG", "LANGUAGE"}
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(names, name) && !strings.HasPrefix(name, "LC_")
	})
}
