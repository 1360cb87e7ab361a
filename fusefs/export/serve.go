package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/session"
	"github.com/awcp-mount/awcp-mount/fusefs/export/internal/sftpd"
	"github.com/awcp-mount/awcp-mount/fusefs/internal/wire"
	"github.com/awcp-mount/awcp-mount/mux"
)

// Serve serves a link until it ends, closes it, and returns why it ended. A
// peer that breaks the protocol loses that link and nothing else.
func (e *Export) Serve(link *mux.Link) error {
	defer link.Close()
	e.mu.Lock()
	if e.ctx.Err() != nil {
		e.mu.Unlock()
		return errClosed
	}
	e.serving.Add(1)
	e.mu.Unlock()
	defer e.serving.Done()
	defer context.AfterFunc(e.ctx, func() { link.Fail(errClosed) })()

	d := dispatcher{export: e, link: link, stripes: map[sessionKey][]io.Reader{}}
	defer d.streams.Wait()
	for {
		stream, err := link.Accept()
		if err != nil {
			return err
		}
		if err := d.dispatch(stream); err != nil {
			link.Fail(err)
		}
	}
}

// A dispatcher hands each stream of one link to what serves it.
type dispatcher struct {
	export  *Export
	link    *mux.Link
	stripes map[sessionKey][]io.Reader // of ops streams that are not whole yet
	streams sync.WaitGroup
}

func (d *dispatcher) dispatch(stream mux.Stream) error {
	if stream.Name == mux.Subsystem {
		d.serve(stream, func() error { return sftpd.Server{Gates: d.export.gates}.Serve(stream) })
		return nil
	}
	name, err := wire.ParseStreamName(stream.Name)
	if err != nil {
		return err
	}
	s, err := d.export.session(name)
	// Lanes keep no order among them, so a brief mount's goodbye can overtake its other streams.
	if errors.Is(err, errDeparted) {
		d.serve(stream, func() error {
			_, err := io.Copy(io.Discard, stream)
			return err
		})
		return nil
	}
	if err != nil {
		return err
	}
	switch name.Kind {
	case wire.Changes:
		d.serve(stream, func() error {
			err := s.ServeChanges(d.link, stream)
			if goodbye, ok := errors.AsType[session.Goodbye](err); ok {
				d.export.dismiss(name, goodbye)
				return nil
			}
			return err
		})
	case wire.Ops:
		if stripes := d.addStripe(name, stream); stripes != nil {
			d.serve(stream, func() error { return s.ServeOps(d.link, stripes) })
		}
	case wire.Bulk:
		d.serve(stream, func() error { return s.ServeBulk(stream) })
	case wire.SFTP:
		d.serve(stream, func() error { return sftpd.Server{Gates: d.export.gates, OpenByID: s.OpenReader}.Serve(stream) })
	default:
		return fmt.Errorf("%w: a stream of kind %q", wire.ErrMalformed, name.Kind)
	}
	return nil
}

// addStripe returns the stripes of an ops stream once all have arrived.
func (d *dispatcher) addStripe(name wire.StreamName, stream io.Reader) []io.Reader {
	key := sessionKey{name.Resource, name.Session}
	if d.stripes[key] == nil {
		d.stripes[key] = make([]io.Reader, wire.DataLanes)
	}
	stripes := d.stripes[key]
	if stripes[name.Index] = stream; slices.Contains(stripes, nil) {
		return nil
	}
	delete(d.stripes, key)
	return stripes
}

// serve runs a stream's handler. Other mounts may share the link, so a stream
// that is merely finished leaves it up.
func (d *dispatcher) serve(stream io.Closer, handler func() error) {
	d.streams.Go(func() {
		defer stream.Close()
		if err := handler(); err != nil && !errors.Is(err, io.EOF) {
			d.link.Fail(err)
		}
	})
}
