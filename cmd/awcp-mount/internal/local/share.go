// Package local holds a share for as long as a command of this program runs.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/awcp-mount/awcp-mount/cmd/awcp-mount/internal/ticket"
	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
	"github.com/awcp-mount/awcp-mount/sshca"
)

// A Share is a lease that this process holds.
type Share struct {
	Ticket *ticket.Ticket

	daemon *client.Client
	ended  chan struct{}
	lease  protocol.Delegation
	err    error
}

// Hold returns once the share is served. The caller must Finish it.
func Hold(ctx context.Context, daemon *client.Client, request protocol.ShareRequest) (*Share, error) {
	key := sshca.NewKey()
	request.PublicKey = key.Public
	s := &Share{daemon: daemon, ended: make(chan struct{})}
	served := make(chan protocol.Share, 1)
	var first sync.Once
	go func() {
		defer close(s.ended)
		s.lease, s.err = daemon.Share(context.WithoutCancel(ctx), request, func(share protocol.Share) {
			first.Do(func() { served <- share })
		})
		close(served)
	}()
	share, ok := <-served
	if !ok {
		return nil, s.err
	}
	s.Ticket = &ticket.Ticket{Share: share, PrivateKey: key.Private}
	return s, nil
}

// Ended is closed when the lease has ended, or can no longer be held.
func (s *Share) Ended() <-chan struct{} { return s.ended }

// Finish ends the lease, if nothing else has, and returns why it did not complete.
func (s *Share) Finish(ctx context.Context, outcome protocol.Outcome) error {
	_ = s.daemon.Finish(ctx, s.Ticket.DelegationID, outcome) // how the lease ended is what counts
	<-s.ended
	if s.err == nil && s.lease.Error != nil {
		return s.lease.Error
	}
	return s.err
}

// Publish is Hold, and writes a ticket for the address advertise. If the ticket
// is there already and its share was cut off by a kill, that share goes on, so
// that its mounts resume.
func Publish(ctx context.Context, daemon *client.Client, request protocol.ShareRequest, path, advertise string) (*Share, error) {
	if err := checkTicketPath(path, request.Dir); err != nil {
		return nil, err
	}
	if _, err := advertised(advertise, "localhost:1"); err != nil {
		return nil, err
	}
	if earlier, err := ticket.Read(path); err == nil {
		request.Resume = earlier.DelegationID
	}
	s, err := Hold(ctx, daemon, request)
	if request.Resume != "" && protocol.CodeOf(err) == protocol.NotFound {
		request.Resume = ""
		s, err = Hold(ctx, daemon, request)
	}
	if err != nil {
		return nil, err
	}
	if s.Ticket.Address, err = advertised(advertise, s.Ticket.Address); err == nil {
		err = s.Ticket.Write(path)
	}
	if err != nil {
		return nil, s.Finish(ctx, protocol.Outcome{Error: protocol.ErrorOf(err, protocol.SetupFailed)})
	}
	return s, nil
}

// checkTicketPath keeps a slip in the order of the arguments from destroying a file.
func checkTicketPath(path, dir string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && info.Mode().IsRegular() && info.Size() == 0) {
		return nil
	}
	if err == nil && info.Mode().IsRegular() {
		if _, err = ticket.Read(path); !errors.Is(err, ticket.ErrNotTicket) {
			return nil
		}
	}
	return fmt.Errorf("%q exists and is not a ticket; name a new file, as in --ticket %q", path, filepath.Base(dir)+".ticket")
}

// advertised returns the address for a ticket. A host alone takes the listener's port.
func advertised(given, listening string) (string, error) {
	host, port, _ := net.SplitHostPort(listening)
	given = strings.TrimSpace(given)
	if given == "" {
		if !net.ParseIP(host).IsUnspecified() {
			return listening, nil
		}
		host, err := os.Hostname()
		return net.JoinHostPort(host, port), err
	}
	if givenHost, givenPort, err := net.SplitHostPort(given); err == nil {
		host, port = givenHost, givenPort
	} else {
		host = strings.Trim(given, "[]")
	}
	if _, err := net.LookupPort("tcp", port); err != nil || host == "" || strings.ContainsAny(given, "/ ") {
		return "", fmt.Errorf("--advertise %q is not an address; give HOST or HOST:PORT", given)
	}
	return net.JoinHostPort(host, port), nil
}
