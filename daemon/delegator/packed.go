package delegator

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/awcp-mount/awcp-mount/daemon/internal/archive"
	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/daemon/internal/peer"
	"github.com/awcp-mount/awcp-mount/mux/backoff"
	"github.com/awcp-mount/awcp-mount/protocol"
)

// downloadLimit is how long a snapshot's download may keep failing.
const downloadLimit = 2 * time.Minute

// A packedTransport sends a copy of the source, and takes the result in as a snapshot.
type packedTransport struct {
	*exchange
	received string // the checksum of a snapshot that has arrived whole
}

func (t *packedTransport) prepare(resumed bool) error {
	if resumed {
		return nil
	}
	narrow := func(_ protocol.Resource, whole archive.Tree) (archive.Tree, error) { return whole, nil }
	if t.current().Transport == protocol.Git {
		narrow = gitCarrier{lease: t.lease}.narrow
	}
	parcel, err := t.workspace.Pack(t.ending, narrow, func(total int64) io.Writer { return t.meter("packing", total) })
	if err != nil {
		return err
	}
	r := t.current()
	handle := protocol.Handle{Transport: r.Transport, Checksum: parcel.Checksum, Streamed: r.Native, UnpackedBytes: parcel.Manifest.Size()}
	if !r.Native {
		err = checkNames(parcel.Manifest)
	}
	if err == nil {
		err = t.put(&handle)
	}
	t.change(func(r *record) {
		r.Archive = &handle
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

// put sends the workspace ahead of START. Only an archive for another implementation goes inside that.
func (t *packedTransport) put(handle *protocol.Handle) error {
	if handle.Transport.Indirect() {
		c, err := t.carrier()
		if err == nil {
			err = t.save(func(r *record) { r.Placed = true })
		}
		if err != nil {
			return err
		}
		return c.put(t.ending, handle)
	}
	if !handle.Streamed {
		return nil
	}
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

func (t *packedTransport) send(start *protocol.Start) (err error) {
	r := t.current()
	if start.Handle, err = t.signedHandle(t.ending, &r); err != nil {
		return err
	}
	if start.Handle.Streamed || r.Transport.Indirect() {
		return t.peer.Start(t.ending, start)
	}
	if r.Sent {
		return nil
	}
	defer func() { t.warn(t.save(func(r *record) { r.Sent = true })) }()
	return t.peer.StartWith(t.ending, start, t.workspace.SentPath())
}

func (t *packedTransport) attachments() httpapi.Sink {
	if t.current().Transport.Indirect() { // the field holds a pointer
		return nil
	}
	return t.receive
}

func (t *packedTransport) receive(content io.Reader) error {
	checksum, err := httpapi.Save(t.workspace.ResultPath(), content)
	if t.received = checksum; err != nil {
		t.received = ""
	}
	return err
}

// collect stores the task's snapshot, if it left one.
func (t *packedTransport) collect(offer, final *protocol.Event) error {
	r := t.current()
	if !slices.ContainsFunc(r.Environment.Resources, func(resource protocol.Resource) bool { return !r.ReadOnly(resource) }) {
		return nil
	}
	var err error
	offer = cmp.Or(offer, &protocol.Event{})
	// The reference does not repeat its snapshot on a second stream.
	if !r.Native && t.received == "" && offer.Pointer == "" && final.Type == protocol.EventDone {
		err = t.persist(func() (err error) {
			offer.Pointer, err = t.peer.Result(t.delegator.ctx, t.id, t.attachments())
			return err
		})
	}
	if err == nil {
		err = t.fetch(offer)
	}
	if err == nil && t.received != "" && r.Transport == protocol.Git {
		err = gitCarrier{lease: t.lease}.fit(t.delegator.ctx)
	}
	if err == nil && t.received != "" {
		err = t.workspace.Receive(final.Result, final.Type == protocol.EventDone)
	}
	if t.received = ""; err != nil && !errors.Is(err, peer.ErrGone) {
		return protocol.ErrorOf(err, protocol.TransportError).WithHint("nothing was applied; \"awcp-mount recover " + t.id + "\" asks the executor for the result again")
	}
	return err
}

// fetch gets a snapshot from its carrier, or else from an executor that offers it too.
func (t *packedTransport) fetch(offer *protocol.Event) error {
	receive := func(content io.Reader) error {
		if offer.Size > 0 {
			content = io.TeeReader(content, t.meter("receiving", offer.Size))
		}
		return t.receive(content)
	}
	if r := t.current(); offer.Pointer != "" && r.Route != nil {
		c, err := t.carrier()
		if err == nil {
			err = c.fetch(t.delegator.ctx, offer, receive)
		}
		if err == nil && r.Transport == protocol.Storage { // git's carrier makes a ZIP file of its own
			err = t.verify(offer)
		}
		if err == nil || offer.Checksum == "" {
			return err
		}
		t.note(fmt.Sprintf("taking the result from the executor, since that at %s failed: %v", r.Via, err), nil)
	}
	if offer.Checksum == "" {
		return nil
	}
	if err := t.persist(func() error { return t.peer.Download(t.delegator.ctx, t.id, receive) }); err != nil {
		return err
	}
	return t.verify(offer)
}

func (t *packedTransport) verify(offer *protocol.Event) error {
	if offer.Checksum != "" && t.received != offer.Checksum {
		return protocol.Errorf(protocol.ChecksumMismatch, "the snapshot's checksum is %s, not %.64s", t.received, offer.Checksum)
	}
	return nil
}

func (t *packedTransport) persist(download func() error) error {
	for retry, began := new(backoff.Backoff), time.Now(); ; {
		err := download()
		_, refused := errors.AsType[*httpapi.Refusal](err)
		if err == nil || refused || errors.Is(err, peer.ErrGone) || time.Since(began) > downloadLimit || !retry.Wait(t.delegator.ctx) {
			return err
		}
	}
}

func (*packedTransport) close() error { return nil }
