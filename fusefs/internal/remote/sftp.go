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
	open  func() (*sftp.File, error)
	users int
	idle  *time.Timer
}

// Stream reads a part of a large file, on the lane whose turn it is. Any
// error but ErrLinkLost is vague, as SFTP's are; Fetch gives the exact one.
func (c *Conn) Stream(r wire.Range, turn int64) ([]byte, error) {
	index := int(turn % wire.DataLanes)
	lane := &c.readers[index]
	lane.start.Do(func() { lane.client, lane.err = c.startSFTP(index) })
	if lane.err != nil {
		return nil, c.fail(lane.err)
	}
	h := lane.acquire(r.File)
	defer lane.release(r.File, h)
	data := make([]byte, r.Size)
	n := 0
	file, err := h.open()
	if err == nil {
		n, err = file.ReadAt(data, r.Offset)
	}
	if c.link.Context().Err() != nil {
		return nil, ErrLinkLost
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:n], nil
}

func (c *Conn) startSFTP(index int) (*sftp.Client, error) {
	stream, err := c.open(wire.SFTP, 1+index, 0)
	if err != nil {
		return nil, err
	}
	return sftp.NewClientPipe(stream, stream, sftp.MaxPacketUnchecked(wire.MaxSFTPPayload))
}

func (l *sftpLane) acquire(id wire.ID) *handle {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.handles[id]
	if h == nil {
		h = &handle{open: sync.OnceValues(func() (*sftp.File, error) { return l.client.OpenFile(id.Path(), os.O_RDONLY) })}
		if l.handles == nil {
			l.handles = map[wire.ID]*handle{}
		}
		l.handles[id] = h
	}
	if h.idle != nil {
		h.idle.Stop()
	}
	h.users++
	return h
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
	if file, err := h.open(); unused && err == nil {
		_ = file.Close()
	}
}

// close is for after the link has ended.
func (l *sftpLane) close() {
	l.start.Do(func() { l.err = ErrLinkLost })
	if l.client != nil {
		_ = l.client.Close()
	}
}
