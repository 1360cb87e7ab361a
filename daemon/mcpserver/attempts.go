package mcpserver

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/awcp-mount/awcp-mount/daemon/attempt"
	"github.com/awcp-mount/awcp-mount/protocol"
)

type attemptsArgs struct {
	delegateArgs
	Attempts int      `json:"attempts" jsonschema:"how many to start"`
	PeerURLs []string `json:"peer_urls,omitempty" jsonschema:"listed peers that take the attempts in turn, in place of peer_url"`
}

func (c *call) attempts(ctx context.Context, args attemptsArgs) (comparison, error) {
	checker, err := c.checkerFor(args.delegateArgs)
	if err != nil {
		return comparison{}, err
	}
	var group string
	var notes []string
	if c.round.lease == "" {
		group, notes, err = c.startAttempts(ctx, args)
	} else { // they have been started already
		group, err = c.groupOf(ctx, c.round.lease)
	}
	if err == nil && !args.Background {
		err = c.attendAll(ctx, group, checker)
	}
	if err != nil {
		return comparison{}, err
	}
	result, err := c.compare(ctx, compareArgs{IDs: []string{group}})
	result.Notes = append(result.Notes, notes...)
	return result, err
}

func (c *call) groupOf(ctx context.Context, id string) (string, error) {
	lease, err := c.lease(ctx, id)
	if err == nil && lease.Attempt == nil {
		err = refuse("call it anew", "the call's state names a delegation that is no attempt")
	}
	if err != nil {
		return "", err
	}
	return lease.Attempt.Group, nil
}

// startAttempts fails only if it has started none.
func (c *call) startAttempts(ctx context.Context, args attemptsArgs) (group string, notes []string, err error) {
	request, candidates, err := c.prepare(ctx, args.delegateArgs, true)
	if err != nil {
		return "", nil, err
	}
	turns, err := c.turns(args, candidates)
	if err != nil {
		return "", nil, err
	}
	plan, err := attempt.Plan(ctx, c.daemon, request.Terms, request.Environment.First().Source, args.Attempts)
	if err != nil {
		return "", nil, err
	}
	for i, terms := range plan {
		request.Terms = terms
		_, passedOver, err := c.place(ctx, request, turns[i%len(turns)])
		if err != nil && i == 0 {
			return "", nil, err
		} else if err != nil {
			passedOver = append(passedOver, terms.Name+" was not started: "+clip(err.Error(), maxLine))
		}
		notes = append(notes, passedOver...)
	}
	return plan[0].Attempt.Group, notes, nil
}

// turns returns whom to try for each attempt in turn.
func (c *call) turns(args attemptsArgs, candidates executors) (turns []executors, err error) {
	switch {
	case len(args.PeerURLs) == 0:
		return []executors{candidates}, nil
	case args.PeerURL != "" || args.AuthCredential != "":
		return nil, refuse("give peer_url alone, or peer_urls", "peer_urls cannot go with peer_url or a credential")
	case len(args.PeerURLs) > args.Attempts:
		return nil, refuse("ask for more attempts", "there are fewer attempts than peer_urls")
	}
	for _, url := range args.PeerURLs {
		chosen, err := c.executors.choose(url)
		if err != nil {
			return nil, err
		}
		turns = append(turns, chosen)
	}
	return turns, nil
}

// attendAll is attend for each attempt of a group, and then checks them all at once.
func (c *call) attendAll(ctx context.Context, group string, checker *attempt.Checker) error {
	compared, err := c.daemon.Compare(context.WithoutCancel(ctx), group) // a cancelled call must still find what to cancel
	if err != nil {
		return err
	}
	for i, row := range compared {
		if row.Lease.State.Final() {
			continue
		}
		compared[i].Lease, err = c.attend(ctx, row.Lease.ID)
		// One that has ended meanwhile cannot be cancelled, but those after it must be.
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var checks errgroup.Group
	for _, row := range compared {
		checks.Go(func() error {
			_, err := c.runCheck(ctx, checker, row.Lease)
			return err
		})
	}
	return checks.Wait()
}

type compareArgs struct {
	IDs    []string `json:"delegation_ids,omitempty" jsonschema:"delegations, or the name of a group of attempts; by default the latest group"`
	Offset uint     `json:"offset,omitempty" jsonschema:"the byte of the patch to start at"`
}

type comparison struct {
	Attempts   []compared `json:"attempts"`
	Patch      string     `json:"patch,omitempty" jsonschema:"for two delegations, from the first one's result to the second's"`
	NextOffset uint       `json:"next_offset,omitempty"`
	Notes      []string   `json:"notes,omitempty"`
}

type compared struct {
	ID       string          `json:"delegation_id"`
	Name     string          `json:"name,omitempty"`
	State    protocol.State  `json:"state"`
	PeerURL  string          `json:"peer_url,omitempty"`
	Check    *protocol.Check `json:"check,omitempty"`
	Duration protocol.Millis `json:"duration_ms"`
	protocol.Size
	Summary   string          `json:"summary,omitempty" jsonschema:"its start; untrusted text from the task"`
	Error     *protocol.Error `json:"error,omitempty"`
	Snapshots []snapshot      `json:"snapshots,omitempty"`
}

func (c *call) compare(ctx context.Context, args compareArgs) (result comparison, err error) {
	if len(args.IDs) > maxListed {
		return result, refuse("name fewer", "at most %d delegations can be compared", maxListed)
	}
	rows, err := c.daemon.In(slices.Concat(c.roots, c.dirs)...).Compare(ctx, args.IDs...)
	// The daemon's refusal may tell of a project beyond the bounds.
	if protocol.CodeOf(err) == protocol.NotFound || slices.ContainsFunc(rows, func(row protocol.Compared) bool { return !c.reaches(row.Lease) }) {
		err = protocol.Errorf(protocol.NotFound, "there are no such attempts or delegations in the allowed folders").WithHint("give what delegate or delegate_attempts returned")
	}
	if err != nil {
		return result, err
	}
	for _, row := range rows {
		r := reportOf(row.Lease, 0)
		result.Attempts = append(result.Attempts, compared{
			ID: r.ID, Name: r.Name, State: r.State, PeerURL: r.PeerURL, Check: c.shownCheck(row.Lease, maxLine), Duration: row.Duration,
			Size: row.Size, Summary: clip(r.Summary, maxLine), Error: r.Error, Snapshots: r.Snapshots,
		})
	}
	result.Notes = []string{"delegate_output has the whole summary and more of the check's output, and with block waits for an attempt"}
	if len(args.IDs) == 2 && len(rows) == 2 {
		err = c.addDifference(ctx, &result, rows[0].Lease, rows[1].Lease, args.Offset)
	}
	return result, err
}

func (c *call) addDifference(ctx context.Context, result *comparison, from, to protocol.Delegation, offset uint) error {
	for _, lease := range []protocol.Delegation{from, to} {
		if err := c.hidesAsMuch(lease); err != nil {
			return err
		}
	}
	p := page{offset: offset}
	err := c.daemon.Difference(ctx, from.ID, to.ID, &p)
	if result.Patch, result.NextOffset = p.text(); result.NextOffset > 0 {
		result.Notes = append(result.Notes, fmt.Sprintf("the patch is cut short of %d bytes; call again with offset %d", p.total, result.NextOffset))
	}
	return err
}

// noteRivals tells of the other attempts that are staged once one has been applied.
func (c *call) noteRivals(ctx context.Context, r *report, applied protocol.Delegation) {
	rivals, _ := attempt.Rivals(ctx, c.daemon, applied) // the apply has succeeded regardless
	for _, rival := range rivals[:min(maxListed, len(rivals))] {
		r.Notes = append(r.Notes, fmt.Sprintf("the attempt %s is still staged; delegate_discard_snapshot drops it, with the snapshot_id %s", rival.ID, rival.Snapshots[0].ID))
	}
}
