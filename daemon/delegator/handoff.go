package delegator

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/awcp-mount/awcp-mount/daemon/internal/handoff"
	"github.com/awcp-mount/awcp-mount/daemon/internal/journal"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// newContinuation is newDelegation for a request that may continue an earlier lease.
func (d *Delegator) newContinuation(ctx context.Context, request protocol.Request) (record, error) {
	if request.Continue == "" {
		return d.newDelegation(request)
	}
	earlier, err := d.find(request.Continue)
	if err == nil {
		err = earlier.bequeath(&request)
	}
	if err != nil {
		return record{}, err
	}
	r, err := d.newDelegation(request)
	if err != nil {
		return r, err
	}
	past, err := earlier.past(ctx)
	r.Continues, r.Prompts, r.ComposedPrompt = earlier.id, past.Prompts, past.Prompt(r.Task.Prompt)
	return r, err
}

// bequeath fills in what a request to continue the lease leaves open.
func (l *lease) bequeath(request *protocol.Request) error {
	r := l.current()
	switch {
	case !r.State.Final():
		return protocol.Errorf(protocol.InvalidRequest, "the lease %s is still %s", r.ID, r.State).WithHint("wait for it, or cancel it")
	case r.PeerURL == "" && (request.ExecutorURL == "" || request.Task.Prompt == ""):
		return protocol.Errorf(protocol.InvalidRequest, "the lease %s had no executor and no prompt", r.ID).WithHint("give --peer and --prompt")
	}
	if request.ExecutorURL = cmp.Or(request.ExecutorURL, r.PeerURL); request.Task.Prompt == "" {
		request.Task = protocol.Task{Description: "continue " + r.ID, Prompt: handoff.CarryOn}
	}
	if len(request.Environment.Resources) == 0 {
		if err := l.workspace.CheckSources(); err != nil {
			return err
		}
		request.Environment = r.Environment
	}
	// What narrowed the earlier task is handed down. What widened it, such as Allow, must be given again.
	g := &request.Grants
	g.Hide, g.Protect, g.Ask = join(r.Grants.Hide, g.Hide), join(r.Grants.Protect, g.Protect), join(r.Grants.Ask, g.Ask)
	g.Local = join(r.Grants.Local, g.Local)
	g.MaxWrite, g.MaxDeletes = cmp.Or(g.MaxWrite, r.Grants.MaxWrite), cmp.Or(g.MaxDeletes, r.Grants.MaxDeletes)
	request.AccessMode, request.MinTrust = cmp.Or(request.AccessMode, r.LeaseConfig.AccessMode), cmp.Or(request.MinTrust, r.MinTrust)
	request.Review = request.Review || (r.staged() && r.ReviewReason == "" && request.SnapshotMode == "")
	return nil
}

// join keeps the last of equal patterns, which is the one that counts.
func join(earlier, later []string) (joined []string) {
	all := slices.Concat(earlier, later)
	for i, pattern := range all {
		if !slices.Contains(all[i+1:], pattern) {
			joined = append(joined, pattern)
		}
	}
	return joined
}

func (l *lease) past(ctx context.Context) (*handoff.Past, error) {
	r := l.current()
	userHome, _ := os.UserHomeDir() // without one there is none to hide
	past := &handoff.Past{
		Delegation: r.Delegation, Prompts: handoff.Trail(r.Prompts, r.Task.Prompt),
		Private: map[string]string{userHome: "~", l.delegator.config.Home: "$AWCP_HOME"},
	}
	return past, l.delegator.work(func() error {
		return l.workspace.WithJournal(func(j *journal.Journal) error {
			past.Reverted = j.Reverted()
			return l.delegator.Log(ctx, l.id, protocol.LogRequest{}, func(entry protocol.Entry) error {
				past.Note(entry)
				return nil
			})
		})
	})
}
