package remote

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/pkg/sftp"

	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
)

// idleHandle is how long a file stays open at the source after its last read.
const idleHandle = time.Second

// An sftpLane is an SFTP session on one lane. pkg/sftp answers in order, so
// several sessions are also what keeps one slow read from holding up the rest.
type sftpLane struct {
	start  sync.Once
	client *sftp.Client
	err    error

	mu      sync.Mutex
	handles map[wire.ID]*handle
}

type handle struct {
	opened chan struct{}
	file   *sftp.File // nil if it could not be opened
	users  int
	idle   *time.Timer
}

var errNotOpen = errors.New("the file is not open on this lane")

// Stream reads a part of a large file, on the lane whose turn it is. After an
// error, use Fetch: SFTP's errors are vague, and Stream does not wait out the
// round trips that open a file.
func (c *Conn) Stream(r wire.Range, turn int64) ([]byte, error) {
	index := int(turn % wire.DataLanes)
	lane := &c.readers[index]
	h, first := lane.acquire(r.File)
	defer lane.release(r.File, h)
	if first {
		go c.openHandle(index, r.File, h) // it ends with the link
	}
	select {
	case <-h.opened:
	default:
		return nil, errNotOpen
	}
	if h.file == nil {
		return nil, errNotOpen
	}
	data := make([]byte, r.Size)
	n, err := ReadAt(h.file, data, r.Offset)
	if c.link.Context().Err() != nil {
		return nil, ErrLinkLost
	}
	return data[:n], err
}

// ReadAt does not fail at the end of the file. pkg/sftp gives that as a bare io.EOF, and wraps one for a session that has ended.
func ReadAt(file *sftp.File, into []byte, offset int64) (int, error) {
	n, err := file.ReadAt(into, offset)
	if err == io.EOF { //nolint:errorlint // See above.
		err = nil
	}
	return n, err
}

func (c *Conn) openHandle(index int, id wire.ID, h *handle) {
	defer close(h.opened)
	lane := &c.readers[index]
	lane.start.Do(func() { lane.client, lane.err = c.startSFTP(index) })
	if lane.err != nil {
		c.link.Fail(lane.err)
		return
	}
	h.file, _ = lane.client.OpenFile(id.Path(), os.O_RDONLY)
}

func (c *Conn) startSFTP(index int) (*sftp.Client, error) {
	stream, err := c.open(wire.SFTP, 1+index, 0)
	if err != nil {
		return nil, err
	}
	return sftp.NewClientPipe(stream, stream, sftp.MaxPacketUnchecked(wire.MaxSFTPPayload))
}

func (l *sftpLane) acquire(id wire.ID) (h *handle, first bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h = l.handles[id]; h == nil {
		h, first = &handle{opened: make(chan struct{})}, true
		if l.handles == nil {
			l.handles = map[wire.ID]*handle{}
		}
		l.handles[id] = h
	}
	if h.idle != nil {
		h.idle.Stop()
	}
	h.users++
	return h, first
}

func (l *sftpLane) release(id wire.ID, h *handle) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h.users--; h.users == 0 {
		h.idle = time.AfterFunc(idleHandle, func() { l.expire(id, h) })
	}
}

func (l *sftpLane) expire(id wire.ID, h *handle) {
	l.mu.Lock()
	unused := h.users == 0 && l.handles[id] == h
	if unused {
		delete(l.handles, id)
	}
	l.mu.Unlock()
	if <-h.opened; unused && h.file != nil {
		_ = h.file.Close()
	}
}

// close is for after the link has ended.
func (l *sftpLane) close() {
	l.start.Do(func() { l.err = ErrLinkLost })
	if l.client != nil {
		_ = l.client.Close()
	}
}
