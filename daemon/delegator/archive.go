package delegator

import (
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/mux/backoff"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// downloadLimit is how long a snapshot's download may keep failing.
const downloadLimit = 2 * time.Minute

// An archiveTransport sends a copy of the source, and takes the result in as a snapshot.
type archiveTransport struct {
	*exchange
	received string // the checksum of a snapshot that has arrived whole
}

func (t *archiveTransport) prepare(resumed bool) error {
	if resumed {
		return nil
	}
	parcel, err := t.workspace.Pack(t.ending, func(total int64) io.Writer { return t.meter("packing", total) })
	if err != nil {
		return err
	}
	native := t.current().Native
	if native {
		err = t.upload()
	} else {
		err = checkNames(parcel.Manifest)
	}
	t.change(func(r *record) {
		r.Archive = &protocol.Handle{Transport: protocol.Archive, Checksum: parcel.Checksum, Streamed: native, UnpackedBytes: parcel.Manifest.Size()}
		r.activate() // the task's time starts now
	})
	return err
}

// checkNames refuses what the reference would send back under another name, which would count as a deletion.
func checkNames(base archive.Manifest) error {
	for _, name := range slices.Sorted(maps.Keys(base)) {
		if !utf8.ValidString(name) || strings.Contains(name, `\`) {
			return protocol.Errorf(protocol.WorkspaceInvalid, "this executor cannot keep the name %q", name).WithHint("rename the file, or use --transport sshfs")
		}
	}
	return nil
}

func (t *archiveTransport) upload() error {
	file, err := os.Open(t.workspace.SentPath())
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return t.peer.Upload(t.ending, t.id, io.TeeReader(file, t.meter("sending", info.Size())))
}

func (t *archiveTransport) send(start *protocol.Start) error {
	r := t.current()
	if start.Handle = *r.Archive; start.Handle.Streamed {
		return t.peer.Start(t.ending, start)
	}
	if r.Sent {
		return nil
	}
	defer func() { t.warn(t.save(func(r *record) { r.Sent = true })) }()
	return t.peer.StartWith(t.ending, start, t.workspace.SentPath())
}

func (t *archiveTransport) attachments() httpapi.Sink {
	return func(content io.Reader) error {
		checksum, err := httpapi.Save(t.workspace.ResultPath(), content)
		if t.received = checksum; err != nil {
			t.received = ""
		}
		return err
	}
}

// collect stores the task's snapshot, if it left one.
func (t *archiveTransport) collect(offer, final *protocol.Event) error {
	var err error
	switch r := t.current(); {
	case !slices.ContainsFunc(r.Environment.Resources, func(resource protocol.Resource) bool { return !r.ReadOnly(resource) }):
		return nil
	case offer != nil && offer.Checksum != "":
		receive := func(content io.Reader) error {
			return t.attachments()(io.TeeReader(content, t.meter("receiving", offer.Size)))
		}
		if err = t.persist(func() error { return t.peer.Download(t.delegator.ctx, t.id, receive) }); err == nil && t.received != offer.Checksum {
			err = protocol.Errorf(protocol.ChecksumMismatch, "the snapshot's checksum is %s, not %.64s", t.received, offer.Checksum)
		}
	// The reference does not repeat its snapshot on a second stream.
	case !r.Native && t.received == "" && final.Type == protocol.EventDone:
		err = t.persist(func() error { return t.peer.Result(t.delegator.ctx, t.id, t.attachments()) })
	}
	if err == nil && t.received != "" {
		err = t.stage(final)
	}
	if err != nil {
		return protocol.ErrorOf(err, protocol.TransportError).WithHint("nothing was applied; \"awcp-mount recover " + t.id + "\" asks the executor for the result again")
	}
	return nil
}

func (t *archiveTransport) stage(final *protocol.Event) error {
	snapshots, err := t.workspace.Receive(final.Result, final.Type == protocol.EventDone)
	if err == nil {
		t.change(func(r *record) { r.Snapshots = snapshots })
	}
	return err
}

func (t *archiveTransport) persist(download func() error) error {
	for retry, began := new(backoff.Backoff), time.Now(); ; {
		err := download()
		_, refused := errors.AsType[*httpapi.Refusal](err)
		if err == nil || refused || time.Since(began) > downloadLimit || !retry.Wait(t.delegator.ctx) {
			return err
		}
	}
}

func (*archiveTransport) close() error { return nil }
