package share

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"github.com/awcp-mount/awcp-mount/daemon/internal/home"
	"github.com/awcp-mount/awcp-mount/fusefs"
	"github.com/awcp-mount/awcp-mount/mux"
	"github.com/awcp-mount/awcp-mount/sshca"
)

const (
	dialLimit  = 5 * time.Second
	mountLimit = 30 * time.Second
	// patience outlasts a dead link being noticed and replaced.
	patience = 15 * time.Second
)

// MountOptions add to what a ticket says.
type MountOptions struct {
	Home               string
	Strict, AllowOther bool
}

// Mounts are those of a ticket's resources, on one link.
type Mounts struct {
	group  fusefs.Group
	links  *mux.Redialer
	ending context.Context
	end    context.CancelCauseFunc
}

// Mount mounts the shared directory. ctx bounds only that.
func (t *Ticket) Mount(ctx context.Context, mountpoint string, options MountOptions) (*Mounts, error) {
	return t.mount(ctx, map[string]string{t.Resource: mountpoint}, options)
}

// mount takes a mountpoint for each resource, by its name.
func (t *Ticket) mount(ctx context.Context, mountpoints map[string]string, options MountOptions) (*Mounts, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, mountLimit, fmt.Errorf("the delegator at %s did not list the directory in time", t.Address))
	defer cancel()
	d := &dialler{address: t.Address, credential: sshca.Credential{
		Lease: t.DelegationID, PrivateKey: t.PrivateKey, Certificate: t.Handle.Certificate, CAPublicKey: t.Handle.CAPublicKey,
	}}
	first, err := d.dial(ctx)
	if err != nil {
		return nil, err
	}
	m := &Mounts{links: mux.Redial(context.Background(), first, d.dial)}
	m.ending, m.end = context.WithCancelCause(context.Background())
	for resource, mountpoint := range mountpoints {
		mount, err := fusefs.New(ctx, mountpoint, fusefs.Options{
			Links: m.links, Resource: resource, Strict: options.Strict || t.Handle.Strict, AllowOther: options.AllowOther, Patience: patience,
			LocalDir: filepath.Join(options.Home, "local"),
			// A ticket can be mounted more than once.
			RescueDir: filepath.Join(options.Home, home.Rescue, t.DelegationID, time.Now().Format("20060102-150405.000000")),
		})
		if err != nil {
			return nil, errors.Join(err, m.unmount(ctx))
		}
		m.group = append(m.group, mount)
		context.AfterFunc(mount.Ending(), func() { m.end(context.Cause(mount.Ending())) })
	}
	return m, nil
}

// Ending is that of the first mount to end.
func (m *Mounts) Ending() context.Context { return m.ending }

// Unmount delivers what the mounts hold, until ctx ends, and reports what it could not.
func (m *Mounts) Unmount(ctx context.Context, display Display) error {
	queued := func() (sum float64) {
		for _, mount := range m.group {
			_, bytes := mount.Queued()
			sum += float64(bytes)
		}
		return sum
	}
	most := queued()
	defer display.Working("delivering changes", func() float64 {
		left := queued()
		most = max(most, left)
		return (most - left) / max(most, 1)
	})()
	return m.unmount(ctx)
}

func (m *Mounts) unmount(ctx context.Context) error {
	defer m.links.Close()
	return m.group.Unmount(ctx)
}

// A refusal is a mux.ErrRefused in the user's terms.
type refusal string

func (r refusal) Error() string      { return string(r) }
func (refusal) Is(target error) bool { return target == mux.ErrRefused }

type dialler struct {
	address    string
	credential sshca.Credential
	last       *mux.Link
}

func (d *dialler) dial(ctx context.Context) (*mux.Link, error) {
	d.credential.Certificate = cmp.Or(d.last.Renewed(), d.credential.Certificate)
	login, err := d.credential.ClientConfig()
	if err != nil {
		return nil, refusal(fmt.Sprintf("the ticket is damaged (%v); ask for a new one", err))
	}
	conn, err := (&net.Dialer{Timeout: dialLimit}).DialContext(ctx, "tcp", d.address)
	if err == nil {
		d.last, err = mux.Client(ctx, conn, login)
	}
	switch expires := d.credential.Expires(); {
	case err == nil:
		return d.last, nil
	// Only now does this machine's clock count: while the delegator admits us, it is right. Certificates count whole seconds.
	case time.Now().After(expires.Add(-time.Second)):
		return nil, refusal(fmt.Sprintf("the ticket expired at %s; share the directory again for a new one", expires.Local().Format(time.DateTime)))
	case errors.Is(err, mux.ErrRefused):
		return nil, refusal(fmt.Sprintf("%s does not honour this ticket (%v); share the directory again for a new one", d.address, err))
	}
	return nil, fmt.Errorf("cannot reach the delegator at %s: %w; check that \"awcp-mount share\" is still running, and its --listen and --advertise", d.address, err)
}
