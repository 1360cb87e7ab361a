// Package sftpd serves the lent directories over SFTP.
//
// The root directory holds one folder for each resource. Mutations become
// wire.Ops and pass the resource's gate. Symlinks are never followed.
package sftpd

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/pkg/sftp"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/confine"
	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/gate"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// maxHandles bounds the files and listings that one client holds open.
const maxHandles = 4096

// A Server is what one SFTP client sees.
type Server struct {
	Gates map[string]*gate.Gate // by resource
	// OpenByID serves the reserved paths of wire.ID.Path.
	OpenByID func(wire.ID) (*confine.File, error)
}

// handlers implements pkg/sftp's request interfaces.
type handlers struct {
	Server
	handles chan struct{} // a token for each open handle
	turn    *turn
}

// Serve speaks SFTP on stream until it ends, and closes it.
func (s Server) Serve(stream io.ReadWriteCloser) error {
	ordered := newTurns(stream)
	h := &handlers{Server: s, handles: make(chan struct{}, maxHandles), turn: &ordered.turn}
	server := sftp.NewRequestServer(ordered, sftp.Handlers{FileGet: h, FilePut: h, FileCmd: h, FileList: h},
		sftp.WithRSMaxTxPacket(wire.MaxSFTPPayload), sftp.WithRSAllocator())
	defer stream.Close()
	if err := server.Serve(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (h *handlers) resources() []string { return slices.Sorted(maps.Keys(h.Gates)) }

// split finds the resource of a path that pkg/sftp has cleaned.
func (h *handlers) split(path string) (*gate.Gate, string, error) {
	resource, rel, nested := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	g := h.Gates[resource]
	switch {
	case resource == "":
		return nil, "", syscall.EPERM
	case g == nil:
		return nil, "", syscall.ENOENT
	case !nested:
		return g, ".", nil
	}
	return g, rel, nil
}

func (h *handlers) takeHandle() error {
	select {
	case h.handles <- struct{}{}:
		return nil
	default:
		return syscall.EMFILE
	}
}

func (h *handlers) returnHandle() { <-h.handles }

// status reduces err to its errno, which pkg/sftp can map and which names no
// path of the owner's.
func status(err error) error {
	switch errno := wire.SysErrno(err); {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF):
		return io.EOF
	case errno == syscall.EROFS:
		return syscall.EACCES // the nearest that SFTP can say
	default:
		return errno
	}
}
