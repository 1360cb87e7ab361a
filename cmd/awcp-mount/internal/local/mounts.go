package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/ticket"
	"github.com/awcp-mount/awcp-mount/fusefs"
	"github.com/awcp-mount/awcp-mount/mux"
)

// mounts are those of a share's resources.
type mounts []*ticket.Mount

// mountAll returns the mounts that it has made, even if it fails.
func mountAll(ctx context.Context, t *ticket.Ticket, root, home string) (mounted mounts, err error) {
	for _, resource := range t.Resources {
		one, mountpoint := *t, filepath.Join(root, resource.Name)
		one.Resource = resource.Name
		if err := os.Mkdir(mountpoint, 0o700); err != nil {
			return mounted, err
		}
		mount, err := one.Mount(ctx, mountpoint, ticket.MountOptions{Home: home})
		if err != nil {
			return mounted, err
		}
		mounted = append(mounted, mount)
	}
	return mounted, nil
}

func (m mounts) links() (links []*mux.Redialer) {
	for _, mount := range m {
		links = append(links, mount.Links)
	}
	return links
}

func (m mounts) settle(ctx context.Context) error {
	for _, mount := range m {
		if err := mount.Settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// failure returns why a mount has ended, unless its lease did.
func (m mounts) failure() error {
	for _, mount := range m {
		if cause := context.Cause(mount.Ending()); cause != nil && !errors.Is(cause, fusefs.ErrLeaseEnded) {
			return cause
		}
	}
	return nil
}
