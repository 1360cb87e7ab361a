package mcpserver

import (
	"context"
	"slices"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// follow fills in what the arguments leave open from the lease that they continue, and returns that.
// Its folders and its peer then pass the same bounds as if the model had named them.
func (c *call) follow(ctx context.Context, args *delegateArgs) (protocol.Delegation, error) {
	earlier, err := c.lease(ctx, args.Continue)
	if err != nil {
		return earlier, err
	}
	if err := c.hidesAsMuch(earlier); err != nil {
		return earlier, err
	}
	// The follow-up's result would hold the same changes, and the model could apply that.
	if needsOwner(earlier) && earlier.Staged() {
		return earlier, refuse("only the user can continue it", "the snapshot is past --max-write or --max-deletes, or changes a path under --ask")
	}
	if args.WorkspaceDir == "" && len(args.Resources) == 0 {
		for _, resource := range earlier.Environment.Resources {
			args.Resources = append(args.Resources, resourceArgs{Name: resource.Name, Path: resource.Source, Mode: resource.Mode})
		}
	}
	if args.PeerURL == "" && slices.ContainsFunc(c.executors, func(e executor) bool { return e.URL == earlier.PeerURL }) {
		args.PeerURL = earlier.PeerURL
	}
	if args.AccessMode == "" && earlier.LeaseConfig.AccessMode == protocol.ReadOnly {
		args.AccessMode = protocol.ReadOnly
	}
	return earlier, nil
}
