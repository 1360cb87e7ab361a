package fusefs

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// A Group is the mounts of one task, which may share their Links.
type Group []*Mount

// ForeignOwner reports whether the files of any source have another user or group
// than its mount shows. Git's index then matches only with core.checkStat=minimal.
func (g Group) ForeignOwner() bool { return slices.ContainsFunc(g, (*Mount).foreignOwner) }

// Settle settles each mount.
func (g Group) Settle(ctx context.Context) error {
	for _, m := range g {
		if err := m.Settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Unmount drains all mounts until ctx ends, and only then closes them. It reports what they could not deliver.
func (g Group) Unmount(ctx context.Context) (err error) {
	var drains sync.WaitGroup
	for _, m := range g {
		drains.Go(func() { m.Drain(ctx) })
	}
	drains.Wait()
	for _, m := range g {
		err = errors.Join(err, m.Close())
	}
	return err
}
