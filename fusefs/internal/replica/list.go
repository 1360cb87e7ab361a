package replica

import (
	"errors"
	"syscall"
	"time"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/tree"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// allNames is no file's name, so only a whole listing knows it.
const allNames = ""

// knowing returns a directory once the tree knows what it has under that name.
func (r *Replica) knowing(caller Caller, handle uint64, name string) (*tree.Node, error) {
	dir, err := r.node(handle)
	if err == nil && !dir.Mode.IsDir() {
		err = syscall.ENOTDIR
	}
	for err == nil && !dir.Knows(name) {
		if dir.Orphan {
			return nil, syscall.ENOENT
		}
		err = r.requestListing(caller, dir, name)
	}
	if errors.Is(err, syscall.ESTALE) {
		err = syscall.ENOENT // the owner has removed it
	}
	return dir, err
}

// current is knowing, and lists again if the listing has outlived Config.Lifetime.
func (r *Replica) current(caller Caller, handle uint64, name string) (*tree.Node, error) {
	began, dir := time.Now(), r.tree.ByHandle(handle)
	if r.config.Lifetime == 0 || dir == nil || !dir.Mode.IsDir() || (dir.Listed() && !dir.Expired()) {
		return r.knowing(caller, handle, name)
	}
	// A directory whose making is still queued has nothing of the owner's in it.
	if dir.Listed() && !r.tree.Unborn(dir) {
		if err := r.refresh(caller, dir.ID); errors.Is(err, syscall.EINTR) {
			return nil, err
		}
	}
	dir, err := r.knowing(caller, handle, name)
	if err == nil {
		const share = 5 // of the task's time, at most, goes into listing one directory
		dir.TrustUntil(time.Now().Add(max(r.config.Lifetime, share*time.Since(began))))
	}
	return dir, err
}

// requestListing waits for a step of a directory's listing, which may be another caller's.
func (r *Replica) requestListing(caller Caller, dir *tree.Node, name string) error {
	if err := r.connected(caller); err != nil {
		return err
	}
	q := r.listings[dir.ID]
	if q == nil {
		q = r.post(wire.Request{Kind: wire.RequestList, File: dir.ID, Name: name, Begun: dir.Followed()})
		q.then = func(answer *wire.Fact) {
			if answer.Errno == "" && name != allNames && dir.Followed() {
				dir.Serve(name) // if it has not come by now, it is absent
			}
			delete(r.listings, dir.ID)
			r.walk(false) // what lies below is likely to be wanted next
		}
		r.listings[dir.ID] = q
	}
	if err := r.await(caller, func() bool { return dir.Knows(name) || q.over() }); err != nil || dir.Knows(name) || q.lost {
		return err
	}
	return q.answer.Errno.Err()
}
