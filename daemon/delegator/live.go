package delegator

import (
	"cmp"
	"context"
	"net"
	"strconv"

	"github.com/awcp-mount/awcp-mount/daemon/internal/httpapi"
	"github.com/awcp-mount/awcp-mount/protocol"
	"github.com/awcp-mount/awcp-mount/sshca"
)

// A liveTransport serves the workspace for the transports mount and sshfs.
type liveTransport struct {
	*exchange
	server *server
	handle protocol.Handle
}

func (t *liveTransport) prepare(resumed bool) (err error) {
	if !resumed {
		err = t.open(t.ending)
	}
	if err == nil {
		t.server, err = t.openServer()
	}
	if err != nil {
		return err
	}
	r := t.current()
	t.server.workers.Go(func() {
		select {
		case <-t.ending.Done():
			if t.current().Ending != nil {
				_ = t.server.Drain(t.server.ctx) // the final event says what did not arrive
			}
		case <-t.server.ctx.Done():
		}
	})
	if r.Transport == protocol.SSHFS {
		return t.listen(r)
	}
	t.server.keepDialling(func(ctx context.Context) (net.Conn, error) { return t.peer.DialLink(ctx, t.id) })
	t.handle, err = t.mountHandle(r.PublicKey)
	return err
}

// listen serves stock SFTP clients. Their handle has to carry a private key, since ACCEPT has no public one.
func (t *liveTransport) listen(r record) error {
	listener, err := httpapi.Listen(cmp.Or(r.Address, r.Listen, net.JoinHostPort(addressTowards(r.Peer.Host()), "0")))
	if err != nil {
		return err
	}
	t.server.keepAccepting(listener)
	t.change(func(r *record) { r.Address = listener.Addr().String() })
	address, err := httpapi.Advertised(r.Advertise, listener.Addr().String())
	if err != nil {
		return err
	}
	host, portText, _ := net.SplitHostPort(address)
	port, _ := strconv.ParseUint(portText, 10, 16)
	key := sshca.NewKey()
	certified, err := t.mountHandle(key.Public)
	t.handle = protocol.Handle{
		Transport: protocol.SSHFS, Endpoint: &protocol.Endpoint{Host: host, Port: uint16(port), User: t.id}, ExportLocator: "/", Frozen: certified.Frozen,
		Credential: &protocol.Credential{PrivateKey: key.Private, Certificate: certified.Certificate + "\n"}, CAPublicKey: certified.CAPublicKey,
	}
	return err
}

// addressTowards returns this machine's address on the route to host. Nothing is sent.
func addressTowards(host string) string {
	conn, err := net.Dial("udp", net.JoinHostPort(host, "9"))
	if err != nil || httpapi.Loopback(host) {
		host = "127.0.0.1"
	} else {
		host, _, _ = net.SplitHostPort(conn.LocalAddr().String())
	}
	if err == nil {
		_ = conn.Close()
	}
	return host
}

func (t *liveTransport) send(start *protocol.Start) error {
	start.Handle = t.handle
	return t.peer.Start(t.ending, start)
}

func (*liveTransport) attachments() httpapi.Sink { return nil }

func (*liveTransport) collect(_, _ *protocol.Event) error { return nil }

func (t *liveTransport) close() error {
	if t.server == nil {
		return nil
	}
	return t.server.close()
}
