package share

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/awcp-mount/awcp-mount/daemon/client"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// Publish holds a share, and keeps its ticket at path up to date. If the ticket
// is there already and its share was cut off by a kill, that share goes on, so
// that its mounts resume. ctx is as for Hold.
func Publish(ctx context.Context, daemon *client.Client, request protocol.ShareRequest, display Display, path string) (*Share, error) {
	if err := checkTicketPath(path, request.Dir); err != nil {
		return nil, err
	}
	if earlier, err := ReadTicket(path); err == nil {
		request.Resume = earlier.DelegationID
	}
	rewrite := func(t *Ticket) { _ = t.write(path) } // mounts that are up do not need it
	s, err := hold(ctx, daemon, request, display, rewrite)
	if request.Resume != "" && protocol.CodeOf(err) == protocol.NotFound {
		request.Resume = ""
		s, err = hold(ctx, daemon, request, display, rewrite)
	}
	if err != nil {
		return nil, err
	}
	if err := s.Ticket.write(path); err != nil {
		_, err = s.Finish(context.WithoutCancel(ctx), protocol.Outcome{Error: protocol.ErrorOf(err, protocol.SetupFailed)})
		return nil, err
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
		if _, err = ReadTicket(path); !errors.Is(err, errNotTicket) {
			return nil
		}
	}
	return fmt.Errorf("%q exists and is not a ticket; name a new file, as in --ticket %q", path, filepath.Base(dir)+".ticket")
}
